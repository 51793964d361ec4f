/*
 * The supervisor's end of one worker and its keeper: the channel, the link and two pipes. Nothing
 * that the worker sends is trusted, and a worker that breaks the protocol is killed. Events come
 * from the loop, never from inside these functions, except for worker_drain().
 */
#pragma once

#include "protocol/errors.h"
#include "protocol/link.h"
#include "supervisor/kernel/template.h"
#include "supervisor/kernel/worker_call.h"
#include "supervisor/plan/plan.h"

enum std_stream {
	STREAM_STDOUT,
	STREAM_STDERR,
	STREAMS
};

struct worker_end {
	enum error_code code; /* for the job, or for `open` if the worker was never ready */
	bool unexplained;     /* no cause was reported, as when the template dies */
	const char *cause;    /* a sentence */
	int exit_code;
	bool was_signalled;
	double cpu_s; /* since the worker's last job ended */
	uint64_t peak_rss_kb;

	/*
	 * NULL unless processes have outlived the worker: see worker_spare(). The owner must call
	 * worker_hand_over() on this handle at once. The handle gives the survivors' output, and
	 * then `ended`, with ERROR_LIMIT if they broke a limit.
	 */
	struct worker *survivors;
};

/* All but `ended` may be NULL. */
struct worker_events {
	void (*ready)(void *owner);

	/* Valid UTF-8, but from a spawned process any bytes. */
	void (*output)(void *owner, enum std_stream stream, const char *text, size_t len);

	/*
	 * Called for any record but RECORD_READY, RECORD_WORKER_CALL and RECORD_DONE. A copy sends
	 * guards before it is ready. Returns false for a record that is out of order.
	 */
	bool (*record)(void *owner, struct record *record);

	/* The owner must answer the call, even if the worker has ended by then. */
	void (*worker_call)(void *owner, struct worker_call *worker_call);

	/* The job has ended, and its output has been delivered. */
	void (*done)(void *owner, const struct job_report *report);

	/* The worker's processes are gone, except `end->survivors`. Do not use the worker again. */
	void (*ended)(void *owner, const struct worker_end *end);
};

/* A session's limits. 0 is no limit. */
struct worker_limits {
	uint64_t memory_mb;
	uint32_t processes;
	LIST_HEAD(, worker) workers; /* the workers that share these limits */
	unsigned survivors;          /* how many of the workers are kernels' survivors' handles */
	unsigned spawned;            /* and how many are spawned processes, or their survivors' */
};

struct worker;

struct start_options {
	int tree;                    /* the socket for documents, taken over; or -1 */
	const struct worker *sharer; /* a worker whose sandbox the new worker joins; or NULL */
	bool is_restart;             /* see planning_start() */
	bool keeps_template;         /* warm even when unused, as for a configured kernel */
	int mounts; /* the namespace with the session's files, held during the start; or -1 */
};

/* The request's launch has the session's folders. A failure comes as an `ended` event. */
struct worker *worker_start(const struct plan_request *request, const struct start_options *options,
                            const struct worker_events *events, void *owner);

/*
 * For a spare: false if the host's files have changed since it was started. If that takes time to
 * tell, the worker is not ready until then, and may end with no cause given.
 */
bool worker_verify(struct worker *worker, const struct plan_request *request);

/* Has a ready worker set these NAME=VALUE entries; at the first call, its plan's before them. */
void worker_set_environment(struct worker *worker, const struct strlist *entries);

/* NULL for a copy in its source's sandbox, and until the worker has been planned. */
struct plan *worker_plan(const struct worker *worker);

/* The plan of a ready worker's sandbox, also for a copy, and for a worker that has joined. */
struct plan *worker_sandbox_plan(const struct worker *worker);

/* Whether another worker can be started in this worker's sandbox, with the same files. */
bool worker_is_joinable(const struct worker *worker);

/* Equal for workers in one sandbox, and never 0. */
uint64_t worker_sandbox_id(const struct worker *worker);

/* The proxy of the worker's sandbox, or NULL. Accepts NULL. */
struct proxy *worker_proxy(const struct worker *worker);

/* Has the sandbox's network namespace sent on a socket: see protocol/forward.h. False with errno.
 */
bool worker_send_network(const struct worker *worker, int socket);

/* An isolated fork's sandbox. The descriptors are taken over. */
struct nest_options {
	struct plan_request request; /* whose launch has the fork's folders */
	struct fd_parcel overlays;   /* a detached mount for each of the launch's */
	int tree;                    /* as in struct start_options */
};

/* Has a sandbox built inside a ready worker's, and gives the worker that is to be copied into it.
 */
struct worker *worker_nest(const struct worker *outer, const struct nest_options *options,
                           const struct worker_events *events, void *owner);

/* For a worker_nest() that was made ahead: false if it must be made again for this worker. */
bool worker_is_nest_current(const struct worker *nested, const struct worker *outer,
                            const struct plan_request *request);

/* For two workers of one session. */
bool worker_shares_namespaces(const struct worker *one, const struct worker *other);

struct copy_options {
	uint32_t flags; /* of a JOB_COPY */
	bool is_fork;   /* the copy is for another session */

	/* If the copy gets its own workspace: both paths as cells see them. */
	const char *old_workspace, *new_workspace;
	int mount;           /* the new workspace under namespaces, taken over; or -1 */
	struct worker *into; /* for an isolated fork, from worker_nest(); or NULL */
};

/* Has a ready, idle worker copy itself. Wait for the copy, or kill it, before the next. */
struct worker *worker_copy(struct worker *source, const struct copy_options *options,
                           const struct worker_events *events, void *owner);

/* A copy that has just been ordered gives no event between these calls, not even `ended`. */
void worker_defer_events(struct worker *worker);
void worker_resume_events(struct worker *worker);

/*
 * Changes the worker's owner. The new owner gets no `ready` event if the worker is ready already.
 */
void worker_hand_over(struct worker *worker, const struct worker_events *events, void *owner);

/* Call before the first job; later calls do nothing. `limits` must outlive the worker. */
void worker_set_limits(struct worker *worker, struct worker_limits *limits);

/*
 * Call after worker_set_limits(). If the session passes its memory limit, whichever of the worker
 * and `kernel` has grown more is killed. `kernel` may be NULL.
 */
void worker_mark_as_background_run(struct worker *worker, struct worker *kernel);

/*
 * Has a kernel's keeper watch the survivors of earlier kernels, and the spawned processes, even
 * before its first job.
 */
void worker_watch_survivors(struct worker *kernel);

enum shortage {
	SHORT_SESSION, /* the session is over its memory_mb */
	SHORT_MACHINE,
};

/* An evictor must kill the worker. */
typedef void worker_evictor(void *owner, enum shortage shortage);

/*
 * For a parked copy with limits: `evict` is called when memory runs short, before any kernel is
 * killed. NULL cancels this, and must be set before the worker is copied.
 */
void worker_set_evictable(struct worker *worker, worker_evictor *evict);

/* Tells a kernel's keeper which copies now count toward its memory, and which are evictable. */
void worker_update_keeper(struct worker *worker);

/* What a parked copy reported as it became ready. */
const struct ready_report *worker_report(const struct worker *worker);

bool worker_is_ready(const struct worker *worker);

/* How many forks with their own files lead to this worker. Each has nested a user namespace. */
unsigned worker_depth(const struct worker *worker);

/* In the supervisor's PID namespace; 0 until the worker is ready. */
pid_t worker_pid(const struct worker *worker);

/* A folder as a ready worker sees it, through no link, as O_PATH; or -1, with errno. */
int worker_open_folder(const struct worker *worker, const char *path);

/* `cwd` may be NULL. Every job but JOB_ENVIRONMENT must end before the next is sent. */
void worker_send_job(struct worker *worker, enum record_tag kind, struct job_header header,
                     const char *cwd, const char *text, size_t len);

/* Has a descriptor, which is taken over, go with the next job. */
void worker_pass_descriptor(struct worker *worker, int fd);

/* Whether the worker is running users' code between jobs, and so has not begun its job. */
bool worker_is_idling(const struct worker *worker);

/* Answers an input request. A `line` of NULL is end of file. */
void worker_send_input(struct worker *worker, uint32_t serial, const char *line, size_t len);

/* Delivers the output that is in the worker's pipes now. */
void worker_drain(struct worker *worker);

bool worker_has_pipe(const struct worker *worker, enum std_stream stream, uint64_t inode);

void worker_interrupt(struct worker *worker);

/*
 * Whether the path of the host workspace still names the folder in which the worker works. Never
 * waits for a file system.
 */
bool worker_works_in(const struct worker *worker, const char *workspace);

/* After this the only events are `output` and `ended`. */
void worker_kill(struct worker *worker);

/*
 * For a parked copy that is about to be killed: its process lives 10 ms longer, so that freeing its
 * memory does not take a processor from a short cell.
 */
void worker_delay_kill(struct worker *worker);

/*
 * Like worker_kill(), but an idle worker first has `seconds` to flush files and run exit handlers.
 */
void worker_finish(struct worker *worker, double seconds, bool run_handlers);

/* Whether the worker is a parked copy that keeps its source's descriptors open: see JOB_HOLD. */
bool worker_is_holding(const struct worker *worker);

/* Sends JOB_RELEASE to the session's holding copies, and kills any that does not answer in time. */
void workers_release(struct worker_limits *limits);

/*
 * Call once the kernel has ended. A precopy that the kernel was making may have no keeper to report
 * its end, and a holding copy keeps its link from closing.
 */
void workers_end_lost_precopies(struct worker_limits *limits);

/* Whether every JOB_RELEASE has been answered, and every killed worker has ended. */
bool workers_have_released(const struct worker_limits *limits);

/* Whether `worker`, which may have been freed, is under `limits` and has not been killed. */
bool workers_include(const struct worker_limits *limits, const struct worker *worker);

/*
 * If the worker ends before its next cell does, the processes that are older than the copy `parked`
 * survive, with their descendants. With NULL, or after worker_finish(), none survives.
 */
void worker_spare(struct worker *worker, const struct worker *parked);

/* Kills kernels' survivors that are younger than `parked`, or all if that is NULL. */
void workers_kill_survivors(struct worker_limits *limits, const struct worker *parked);

/* With NULL, gives the first of the workers that share the limits. */
const struct worker *workers_next(const struct worker_limits *limits, const struct worker *after);
#define WORKERS_FOREACH(worker, limits)                                                            \
	for ((worker) = NULL; ((worker) = workers_next((limits), (worker)));)

size_t workers_count(void);
