/*
 * The link of `cellar put` and `get` to a session's file tools, with several calls under way at
 * once. Failures are reported here. One that concerns a single file does not stop the others.
 */
#pragma once

#include "client/connection.h"
#include "client/options.h"

#define MAX_TRANSFER_CALLS 8

struct transfer;

/* Called once for each call, and may send the next. `response` is NULL if none will come. */
typedef void transfer_callback(struct transfer *transfer, void *context,
                               const struct json *response);

struct transfer {
	struct connection connection;
	const char *session;
	size_t piece; /* the most bytes of a file in one call */
	bool is_immediate;
	bool has_failed, is_stopped;

	/* For the line of progress. `size` is that of a single file, or 0 if it is not known. */
	int64_t bytes, size;
	size_t entries_done, entries;

	struct transfer_call {
		int64_t id;
		transfer_callback *done;
		void *context;
	} calls[MAX_TRANSFER_CALLS];
	size_t call_count;
};

/* Resumes a stored session, and without --immediate waits for a busy one. */
bool transfer_open(struct transfer *transfer, const struct options *options, const char *session);

/* Fails if the supervisor cannot copy folders. Otherwise later calls run side by side. */
bool transfer_begin_folder(struct transfer *transfer);

/* Waits for all calls, disconnects, and returns the exit status. */
int transfer_close(struct transfer *transfer);

/* Returns the request, with its `arguments` open. There must be room for another call. */
struct buf *transfer_begin_call(struct transfer *transfer, const char *tool, const char *path);
void transfer_send(struct transfer *transfer, transfer_callback *done, void *context);

/* These wait, and return false once the transfer has stopped. */
bool transfer_await_room(struct transfer *transfer);
bool transfer_await_all(struct transfer *transfer);

/* Whether the response is a success, and the transfer goes on. Reports a failure. */
bool transfer_succeeded(struct transfer *transfer, const struct json *response);

/* Reports a failure of the client's own, as complain() does. */
bool transfer_fail(struct transfer *transfer, const char *format, ...) PRINTF_LIKE(2);
