/* What a running cell asks of the supervisor: input, and worker calls. */
#pragma once

#include "supervisor/local/run.h"

/* False if the record is malformed. */
bool questions_ask_input(struct run *run, struct record *record);

/* The clock stops while a cell waits for its pipe, unless the client has ended that. */
void questions_await_pipe(struct run *run, bool is_awaiting);

/* A service registers a handler for each kind of worker call that it answers. */
typedef void worker_call_handler(struct run *run, struct worker_call *worker_call);
void questions_register(enum worker_call_kind kind, worker_call_handler *handle);

/* Where a kernel's output goes: to a run, or else to the session's listener. */
struct destination {
	struct local_session *session;
	struct worker *worker;
	struct stream *stream;
	struct streamer *streamer;
	struct run *run; /* or NULL */
};

/* The same, for calls that only give output, and so need no cell. */
typedef void output_handler(const struct destination *to, struct worker_call *worker_call);
void questions_register_output(enum worker_call_kind kind, output_handler *handle);

/* False, with the call unanswered, if it is of another kind. */
bool questions_take_output(const struct destination *to, struct worker_call *worker_call);

void questions_take_worker_call(struct run *run, struct worker_call *worker_call);

/* Withdraws the open questions of a run that has ended. */
void questions_withdraw(struct run *run);
