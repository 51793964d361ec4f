/*
 * The calls that are about a process: `start`, `send`, `cancel`, and a `wait` without a cursor.
 * Each makes its requests, listens until the process has ended or is quiet, and gives what is new.
 * Output is taken only as a call is answered, so a call that the host cancels loses none.
 */
#pragma once

#include "client/mcp/process.h"

struct call;

enum process_step {
	STEP_HELD,      /* until earlier calls have had their effect */
	STEP_ASKING,    /* a request awaits its response */
	STEP_TYPING,    /* a pause before `next_key` */
	STEP_LISTENING, /* for the end, quiet, `until` or the deadline */
	STEP_ENDING,    /* the process is over, and its last frames are on their way */
	STEP_ANSWERED
};

struct process_call {
	struct processes *processes;
	struct process *process; /* NULL until a `start` has begun */
	struct json *arguments;  /* NULL if the call is of another kind */
	const struct json *next_key;
	enum process_step step;
	double since;    /* when the step began */
	double found_at; /* when `until` was written, or 0 */
	double deadline;
	bool is_error;
};

/* Takes a call whose `entry` is set. `process` is NULL for `start`. */
bool process_call_init(struct call *call, struct processes *processes, struct process *process,
                       const struct json *arguments, struct buf *why);
void process_call_free(struct call *call);

/* Ends STEP_HELD. */
void process_call_begin(struct call *call);

void process_call_take_response(struct call *call, const struct json *response);

/* Call when the process has written more. */
void process_call_search(struct call *call);

/* Does what is due. Gives the time of clock_now() at which to call again, or INFINITY. */
double process_call_advance(struct call *call);
