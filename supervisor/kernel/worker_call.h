/* The supervisor's end of protocol/worker_call.h. */
#pragma once

#include <ev.h>
#include <sys/queue.h>

#include "common/buf.h"
#include "protocol/envelope.h"
#include "protocol/json.h"
#include "protocol/worker_call.h"

struct worker_call {
	enum worker_call_kind kind;
	struct buf text;          /* not yet checked; empty if it was over the frame cap */
	size_t size;              /* the bytes sent, including any over the cap */
	struct envelope envelope; /* of a text that was over the frame cap */

	/* The rest is private. */
	LIST_ENTRY(worker_call) entry;
	struct worker_calls *calls;
	ev_io io;
	size_t held;
	bool is_owned;
};

/* One worker's calls. Set `arrived`; the rest starts as zeros. */
struct worker_calls {
	void (*arrived)(struct worker_calls *calls, struct worker_call *call);
	LIST_HEAD(, worker_call) list;
	size_t count, bytes;
};

/* Takes over the descriptor, whatever it is. `arrived` may be called at once. */
void worker_calls_accept(struct worker_calls *calls, int fd);

/* Call when the worker has gone. Calls that have arrived must still be answered by their owners. */
void worker_calls_abandon(struct worker_calls *calls);

/*
 * The call's request, for json_free(); or NULL, with the cause in `why`. The members `data`,
 * `metadata`, `args` and `kwargs` are opaque.
 */
struct json *worker_call_parse(struct worker_call *call, struct buf *why);

/* Each frees the worker call. */
void worker_call_answer(struct worker_call *call, const char *json, size_t len);
void worker_call_fail(struct worker_call *call, const char *format, ...) PRINTF_LIKE(2);
void worker_call_fail_with(struct worker_call *call, const char *text, size_t len);
