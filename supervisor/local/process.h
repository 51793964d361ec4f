/*
 * A run that `spawn` has started. It does not depend on the kernel, and so outlives an undo, a
 * restore, a restart and the kernel's death. process_start.h has the steps before it runs.
 */
#pragma once

#include "common/utf8.h"
#include "supervisor/local/run.h"
#include "supervisor/local/session.h"

#define MAX_PROCESSES 128
#define MAX_COMMAND_CHARS 1000 /* in the list of runs */

/* Is freed with its run, and holds a reference to that while it is in its session's list. */
struct process_run {
	LIST_ENTRY(process_run) entry;
	struct local_session *session;
	struct run *run;
	char *command;
	pid_t pid;
	uint16_t rows, cols; /* 0 without a terminal */
	bool is_lossless;
	struct utf8_decoder decoders[STREAMS];
	struct worker *survivors;     /* what the process has left running, or NULL */
	struct request_queue waiters; /* for the start; or after the end, for the survivors' end */

	/* For process_start.c. */
	struct task task;
	struct request *request; /* the `spawn`, until it is answered */
	struct remount *remount;
	pid_t remounted_for; /* the kernel */
	struct worker *starting;
	struct deadline retry;
	unsigned attempts;
};

/* Makes the process of a new run, and lists it in the session. */
struct process_run *process_new(struct local_session *session, struct run *run,
                                const struct request *request);

/* Takes over a ready worker, and answers the `spawn` and the waiters. */
void process_begin(struct process_run *process, struct worker *worker);

/* Ends a process that has not begun. */
void process_refuse(struct process_run *process, enum error_code code, const char *message);

/* For a worker's `output` event. */
void process_take_output(void *owner, enum std_stream stream, const char *bytes, size_t len);

/* Answers a `spawn` that was sent before. */
void process_answer_again(struct process_run *process, struct request *request);

/* These answer their requests, once the process has begun. */
void process_resize(struct process_run *process, struct request *request);
void process_signal_group(struct process_run *process, struct request *request);

/* Kills the process and all that it started, and answers the request when they have gone. */
void process_cancel(struct process_run *process, struct request *request);

/* Adds the members of its row in `runs`. */
void process_put_row(const struct process_run *process, struct buf *out);

/* Accepts NULL. */
void process_free(struct process_run *process);

/* The process that the request names. Answers the request if there is none. */
struct process_run *processes_named(struct local_session *session, struct request *request);

/* Of those that have not ended; and, `with_survivors`, of those that have left others running. */
unsigned processes_count(const struct local_session *session, bool with_survivors);

/* Call once no `spawn` is waiting. */
void processes_abort(struct local_session *session, enum error_code code, const char *message);
