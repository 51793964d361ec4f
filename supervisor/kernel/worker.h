/*
 * The supervisor's hold on one worker and its keeper: the channel, the link and two pipes.
 * Nothing that the worker sends is trusted, and one that breaks the rules is killed.
 * Events come from the loop, never from inside these functions, except for worker_drain().
 */
#pragma once

#include "protocol/errors.h"
#include "protocol/link.h"
#include "supervisor/kernel/template.h"
#include "supervisor/kernel/worker_call.h"

enum stream {
	STREAM_STDOUT,
	STREAM_STDERR,
	STREAMS
};

struct worker_end {
	enum error_code code; /* for its job; or if it never became ready, for its `open` */
	bool unexplained;     /* nobody said why, as when a template dies with the order */
	const char *cause;    /* a sentence */
	int exit_code;
	double cpu_s; /* since its last job ended */
	uint64_t peak_rss_kb;

	/*
	 * NULL unless processes have outlived it: see worker_spare(). The owner must hand this over
	 * at once. It gives their output, and then `ended`, with ERROR_LIMIT if they broke a limit.
	 */
	struct worker *survivors;
};

/* All but `ended` may be NULL, for an owner who expects no such thing. */
struct worker_events {
	void (*ready)(void *owner);

	/* Valid UTF-8. */
	void (*output)(void *owner, enum stream stream, const char *text, size_t len);

	/*
	 * Called for any record but READY, WORKER_CALL and DONE. A copy sends guards before it is
	 * ready. Returns false for a record that is out of order.
	 */
	bool (*record)(void *owner, struct record *record);

	/* The owner must answer it, though that may be after the worker has ended. */
	void (*worker_call)(void *owner, struct worker_call *worker_call);

	/* The job has ended, and what it wrote has been passed on. */
	void (*done)(void *owner, const struct job_report *report);

	/* All its processes are gone but `end->survivors`. Do not use the worker afterwards. */
	void (*ended)(void *owner, const struct worker_end *end);
};

/* A session's. 0 is none. */
struct worker_limits {
	uint64_t memory_mb;
	uint32_t processes;
	LIST_HEAD(, worker) workers; /* those that are held to them together */
	unsigned survivors;          /* how many of those stand for survivors */
};

struct worker;

/* Takes over `tree`, the socket for its documents, or -1. A failure is an `ended` event. */
struct worker *worker_start(const struct template_key *template_key, const struct launch *launch,
                            int tree, const struct worker_events *events, void *owner);

struct copy_wishes {
	uint32_t flags; /* of a JOB_COPY */
	bool is_fork;   /* it is for another session */

	/* For a workspace of its own: the two as cells see them, and under namespaces its mount. */
	const char *old_workspace, *new_workspace;
	int mount; /* taken over; or -1 */
};

/* Has a ready worker with no job copy itself. Wait for the copy before asking it for another. */
struct worker *worker_copy(struct worker *source, const struct copy_wishes *wishes,
                           const struct worker_events *events, void *owner);

/* For a copy that has just been ordered: it gives no event, not even its end, between these. */
void worker_defer_events(struct worker *worker);
void worker_resume_events(struct worker *worker);

/* Gives it another owner, who gets no `ready` event if it is ready already. */
void worker_hand_over(struct worker *worker, const struct worker_events *events, void *owner);

/* Before its first job; only the first call counts. `limits` must last until it has ended. */
void worker_set_limits(struct worker *worker, struct worker_limits *limits);

/* After its limits are set: weighs it against `kernel`, or NULL, when they pass their memory. */
void worker_mark_as_background_run(struct worker *worker, struct worker *kernel);

/* Has a kernel's keeper watch the survivors of earlier kernels, even before its first job. */
void worker_watch_survivors(struct worker *kernel);

enum shortage {
	SHORT_SESSION, /* it is over its memory_mb */
	SHORT_MACHINE,
};

/* It must kill the worker. */
typedef void worker_evictor(void *owner, enum shortage shortage);

/*
 * For a parked copy with limits: `evict` is called when memory runs short, before any kernel is
 * killed for that. NULL takes this back, which must be done before the worker is copied.
 */
void worker_set_evictable(struct worker *worker, worker_evictor *evict);

/* Tells a kernel's keeper which copies now count toward its memory, and which are evictable. */
void worker_update_keeper(struct worker *worker);

/* What a parked copy said as it became ready. */
const struct copy_report *worker_report(const struct worker *worker);

bool worker_is_ready(const struct worker *worker);

/* How many workspaces are mounted over the one that its family began with. */
unsigned worker_depth(const struct worker *worker);

/* As the supervisor numbers processes; 0 until it is ready. */
pid_t worker_pid(const struct worker *worker);

/* `cwd` may be NULL. Every job but JOB_ENVIRONMENT must end before the next is sent. */
void worker_send_job(struct worker *worker, enum record_tag kind, struct job_header header,
                     const char *cwd, const char *text, size_t len);

/* Answers an input request. A `line` of NULL is end of file. */
void worker_send_input(struct worker *worker, uint32_t serial, const char *line, size_t len);

/* Passes on what its pipes hold now. */
void worker_drain(struct worker *worker);

bool worker_has_pipe(const struct worker *worker, enum stream stream, uint64_t inode);

void worker_interrupt(struct worker *worker);

/* Whether the path of its host workspace still names the folder that it was started in, or is in.
 */
bool worker_works_in(const struct worker *worker, const char *workspace);

/* From now on there is only output, and then its end. */
void worker_kill(struct worker *worker);

/* The same, but if it is idle it first has `seconds` to write out files and run exit handlers. */
void worker_finish(struct worker *worker, double seconds, bool run_handlers);

/* Whether it is a parked copy that keeps its source's descriptors open: see JOB_HOLD. */
bool worker_is_holding(const struct worker *worker);

/* Has those that are holding stop. A copy that does not answer in time is killed. */
void workers_release(struct worker_limits *limits);

/* Whether those that were told to release have done so, and those that were killed have ended. */
bool workers_have_let_go(const struct worker_limits *limits);

/* Whether `worker`, which may have been freed, is among them and has not been killed. */
bool workers_include(const struct worker_limits *limits, const struct worker *worker);

/*
 * If the worker ends before its next cell does, the processes that are older than the copy `parked`
 * outlive it, with their descendants. NULL is for none, as is worker_finish().
 */
void worker_spare(struct worker *worker, const struct worker *parked);

/* Kills the survivors that are younger than `parked`, or all if that is NULL. */
void workers_kill_survivors(struct worker_limits *limits, const struct worker *parked);

size_t workers_count(void);
