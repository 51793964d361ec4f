/* A question to a client, such as an input_request, that waits for its answer. */
#pragma once

#include "supervisor/net/connection.h"

/* All zeros is a call that is not open. */
struct call {
	int64_t number;

	LIST_ENTRY(call) entry;
	struct watch input_ended;
	void (*answered)(struct call *call, const struct json *answer);
};

/*
 * Opens and numbers the call, or returns false if the client can no longer answer. `answered` is
 * called once, with the call closed. `answer` is NULL if the client's answer was malformed, or if
 * its input ended.
 */
bool call_open(struct call *call, struct connection *connection,
               void (*answered)(struct call *call, const struct json *answer));
void call_cancel(struct call *call);

/* Passes an answer to the open call of that number. A late answer is dropped. */
void call_answer(struct connection *connection, int64_t number, const struct json *answer);
