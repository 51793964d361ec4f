/*
 * One cell, process, query or comm message, from its acceptance to its answer, with its watchdog. A
 * run that can be attached to lives on in its session's list: see runs.h.
 */
#pragma once

#include "supervisor/base/deadline.h"
#include "supervisor/base/spill.h"
#include "supervisor/local/answer.h"
#include "supervisor/local/network.h"
#include "supervisor/local/session.h"
#include "supervisor/local/streamer.h"
#include "supervisor/local/tracking.h"
#include "supervisor/net/call.h"
#include "supervisor/session/stream.h"

#define QUERY_SECONDS 10

enum run_state {
	RUN_QUEUED,
	RUN_RUNNING,
	RUN_STOPPING, /* interrupted, and to be killed after the grace period */
	RUN_EXITED,
	RUN_KILLED,
};

struct ending {
	enum error_code code;
	char *message; /* NULL to use the answer's message */
	int exit_code;
	unsigned lineno;
	bool exited; /* the cell called exit, with any status */
	bool shown;  /* the traceback went out as a frame */
	bool recovered;
	char *undone; /* for a `%undo` cell, the cells that were undone, as JSON */
	double wall_s, cpu_s;
	uint64_t peak_rss_kb;
	int64_t generation;
};

/* A cell's open request. If the cell ends first, `withdraw` is called, and must unlist the wait. */
struct wait {
	LIST_ENTRY(wait) entry;
	void (*withdraw)(struct wait *wait);
};

struct run {
	struct stream stream;
	bool is_cell; /* or a process, which has a cell's response and is in the background */
	struct process_run *process; /* or NULL */
	struct run_input *sent;      /* NULL unless the run takes `send` */
	bool has_output; /* true of a cell and of a comm message, and false of a query */
	enum run_state state;

	/* For runs.c. */
	uint64_t code_hash;
	size_t kept_bytes;
	bool has_own_id, is_background, is_protected, is_cancelled;

	/* Valid until the run has ended. */
	struct local_session *session;
	struct worker *worker;
	struct deadline watchdog;
	double began, timeout, time_left;
	unsigned pauses;
	bool takes_input, awaits_pipe;
	LIST_HEAD(, wait) waits;
	struct call input;
	uint32_t input_serial;
	struct buf displays; /* for the history */
	struct streamer streamer;
	struct git_wait git_wait;
	uint64_t git_told;     /* for a background run */
	struct task span_wait; /* see tracking_start_cell() */
	struct run_network network;
	unsigned checks; /* how many the answer waits for: see run_end() */

	/* While the run lasts, a `code` here is why it is being stopped, and is final. */
	struct ending ending;
	struct capture output[STREAMS];
	struct answer answer;
	struct span span;
	struct spill kept_output; /* `output` and `answer`, after the end: see kept_output.h */
	bool output_is_lost;
};

/* The run's stream has one reference, which run_end() releases. */
struct run *run_new(struct local_session *session, const struct request *request);

/* NULL unless the stream is a run. */
struct run *run_of_stream(struct stream *stream);

bool run_has_ended(const struct run *run);

/* Sends the job to a worker. The caller passes that worker's events to the run_take functions. */
void run_begin(struct run *run, const struct request *request, struct worker *worker);

/* In place of run_begin(), for a worker that takes no job. */
void run_begin_unsent(struct run *run, struct worker *worker, double timeout);

void run_take_output(struct run *run, enum std_stream stream, const char *text, size_t len);
bool run_take_record(struct run *run, struct record *record);
void run_take_worker_call(struct run *run, struct worker_call *worker_call);

/* Adds a guard to the response. A process may run for long, so its subscribers get a frame too. */
void run_add_guard(struct run *run, const char *kind, const char *message);

/* The same for a guard whose members are JSON already. */
void run_add_guard_members(struct run *run, const char *members);

/* With `kill`, the worker is killed if the run is still going `grace` seconds later. */
void run_interrupt(struct run *run, bool kill);

/* For a run whose worker the caller is about to kill. */
void run_abort(struct run *run, enum error_code code, const char *message);

/* Stop the timeout's clock while the run waits for a person. Pauses nest. */
void run_pause_clock(struct run *run);
void run_resume_clock(struct run *run);

/* To end a run, first call one of these three with the cause. The worker is not used afterwards. */
void run_note_report(struct run *run, const struct job_report *report);
void run_note_death(struct run *run, const struct worker_end *end);
void run_note_refusal(struct run *run, enum error_code code, const char *message);

/*
 * Then call this, which answers the run's subscribers. If the guard of kind `git`, the proxy or the
 * tracker needs time, that happens later, and a foreground cell holds up its session's queue until
 * then.
 */
void run_end(struct run *run);

/* Ends a cell that the supervisor has carried out itself, and streams that cell's output. */
void run_end_unsent(struct run *run, const struct request *request);
