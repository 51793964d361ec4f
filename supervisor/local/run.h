/*
 * One cell or query, from its acceptance to its answer, with its watchdog. A run that can be
 * attached to lives on in its session's list: see runs.h.
 */
#pragma once

#include "supervisor/base/deadline.h"
#include "supervisor/base/spill.h"
#include "supervisor/local/answer.h"
#include "supervisor/local/session.h"
#include "supervisor/local/streamer.h"
#include "supervisor/net/call.h"
#include "supervisor/session/stream.h"

#define QUERY_SECONDS 10

enum run_state {
	RUN_QUEUED,
	RUN_RUNNING,
	RUN_STOPPING, /* it has been interrupted, and is killed after its grace */
	RUN_EXITED,
	RUN_KILLED,
};

struct ending {
	enum error_code code;
	char *message; /* NULL for what the answer says */
	int exit_code;
	unsigned lineno;
	bool exited; /* it called exit, with whatever status */
	bool recovered;
	char *undone; /* for a `%undo` cell, the cells that it took back, as JSON */
	double wall_s, cpu_s;
	uint64_t peak_rss_kb;
	int64_t generation;
};

/* What a cell has asked for. If the cell ends first, `withdraw` is called and must unlist it. */
struct wait {
	LIST_ENTRY(wait) entry;
	void (*withdraw)(struct wait *wait);
};

struct run {
	struct stream stream;
	bool is_cell; /* and not a query */
	enum run_state state;

	/* For runs.c. */
	uint64_t code_hash;
	size_t kept_bytes;
	bool has_own_id, is_background, is_protected, is_cancelled;

	/* Until it has ended. */
	struct local_session *session;
	struct worker *worker;
	struct deadline watchdog;
	double began, timeout, time_left;
	unsigned pauses;
	bool takes_input;
	LIST_HEAD(, wait) waits;
	struct call input;
	uint32_t input_serial;
	struct buf displays; /* for the history */
	struct streamer streamer;
	struct worker_call **held; /* displays that wait for a slow reader */
	size_t held_count;

	/* While it runs, a `code` here is why it is being stopped, and stands however it ends. */
	struct ending ending;
	struct capture output[STREAMS];
	struct answer answer;
	struct spill kept_output; /* of the two above, once it has ended: see kept_output.h */
	bool output_is_lost;
};

/* The run's stream has one reference, which run_end() releases. */
struct run *run_new(struct local_session *session, const struct request *request);

/* NULL unless the stream is a run. */
struct run *run_of_stream(struct stream *stream);

bool run_has_ended(const struct run *run);

/* Sends the job to a worker. The caller passes that worker's events to the next three. */
void run_begin(struct run *run, const struct request *request, struct worker *worker);
void run_take_output(struct run *run, enum std_stream stream, const char *text, size_t len);
bool run_take_record(struct run *run, struct record *record);
void run_take_worker_call(struct run *run, struct worker_call *worker_call);

/* Acknowledges a display to the kernel: at once, or when the sender has caught up. */
void run_acknowledge(struct run *run, struct worker_call *worker_call);

/* Interrupts it. With `kill`, its worker is killed if it still runs `grace` seconds later. */
void run_interrupt(struct run *run, bool kill);

/* For one whose worker the caller is about to kill. */
void run_abort(struct run *run, enum error_code code, const char *message);

/* Around the time that it spends waiting for a person. They nest. */
void run_pause_clock(struct run *run);
void run_resume_clock(struct run *run);

/* First one of these three says how it ended. The worker is not touched after that. */
void run_note_report(struct run *run, const struct job_report *report);
void run_note_death(struct run *run, const struct worker_end *end);
void run_note_refusal(struct run *run, enum error_code code, const char *message);

/* Then this answers all who follow it. */
void run_end(struct run *run);

/* Ends a cell that the supervisor has carried out itself, and streams the output that it gave. */
void run_end_unsent(struct run *run, const struct request *request);
