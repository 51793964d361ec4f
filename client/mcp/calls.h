/* The tool calls that are under way. Each is answered once, unless the host cancels it. */
#pragma once

#include "client/mcp/call.h"

#define MAX_CALLS 256

struct calls {
	size_t max_chars; /* the cap on a result's text */
	struct processes processes;

	TAILQ_HEAD(, call) list; /* the oldest first */
	size_t count;
};

void calls_init(struct calls *calls, size_t max_chars);
void calls_start(struct calls *calls, struct session_table *table,
                 const struct mcp_message *message);
void calls_cancel(struct calls *calls, const char *id);
void calls_take_frame(struct calls *calls, const struct json *frame);

/* Fails them all, and forgets the processes. */
void calls_fail(struct calls *calls, const char *why);

/* Does what is due, and gives the milliseconds until there is more, or -1. Call after any event. */
int calls_advance(struct calls *calls);
