/* Private to the files that implement worker.h. */
#pragma once

#include "protocol/setup.h"
#include "supervisor/base/deadline.h"
#include "supervisor/kernel/output_pipe.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/plan/planning.h"
#include "supervisor/sandbox/proxy.h"

/* How long a killed worker has to end, before the supervisor stops waiting for it. */
#define KILL_SECONDS 5

/* See protocol/link.h. */
struct family {
	uint64_t id;
	unsigned members;
	int link; /* the first keeper's */
	bool has_forked;
	bool has_namespaces;
	bool is_unjoinable;      /* its first keeper has dropped a LINK_JOIN */
	struct builder *builder; /* whose exit would end the family; or NULL */
	struct plan *plan;       /* that its sandbox is built from */
	struct proxy *proxy;     /* or NULL */

	/* An isolated fork's family counts as a member of its parent's, whose end would end it too.
	 */
	struct family *parent;
	unsigned depth;
	struct builder *forks_builder; /* of the outermost family, once it has such a fork */

	struct {
		int fd; /* O_PATH; -1 if managed, or not yet entered by the sandbox */
		struct link_workspace id;
	} workspace;
};

struct worker {
	const struct worker_events *events;
	void *owner;

	struct order order;
	struct planning planning;
	bool is_configured; /* see template_order() */
	bool is_joining;    /* it starts in the sandbox of an earlier worker */
	bool is_unverified; /* a spare, whose plan is being checked */
	bool is_outdated;   /* that check has failed */
	bool has_environment;
	bool is_process, has_input; /* see spawned.h */
	int mounts;                 /* see struct start_options */
	struct fd_parcel nested;    /* the NESTED_FDS, if it has joined a worker with a `depth` */

	/* Of a process. */
	int32_t inner_pid;
	int input;
	/* While an isolated fork's sandbox is built: see isolated.c. */
	struct worker *source, *isolated_copy;
	uint32_t copy_flags;
	struct fd_parcel for_builder;
	struct family *family;
	ev_io link;
	struct output_pipe output_pipes[STREAMS];
	struct deadline deadline;
	uint64_t start_time; /* tells the worker from a later process with its pid */
	pid_t pid;
	int32_t keeper; /* pid in the family's namespace; 0 until the keeper has started */
	uint64_t keeper_start_time;
	struct link_cutoff cutoff; /* older processes are to survive the worker */
	bool is_survivors;         /* the worker has ended, and this is its survivors' handle */
	bool said_ready;
	unsigned depth;
	struct ready_report report;
	bool is_idling;
	bool is_holding, is_releasing;
	bool finishing, killed; /* after either, the channel is no longer read */
	bool is_precopy, delays_kill;
	enum error_code failure;
	char *fault; /* why the worker failed, or was killed */

	/* The channel. */
	ev_io reader, writer;
	struct buf in, out;
	struct fd_parcel parcel; /* to go with the byte of `out` at `parcel_at` */
	size_t parcel_at;
	struct worker_calls worker_calls;
	uint32_t last_job;
	enum record_tag job; /* the kind that is under way, or 0 */
	bool has_run_cell;
	bool held;    /* records wait until the keeper acknowledges a message */
	bool checked; /* the limits have been checked since this job ended */
	struct buf spared;
	double total_cpu_s;

	/* The limit monitor. */
	struct worker_limits *limits;
	LIST_ENTRY(worker) limits_entry;
	TAILQ_ENTRY(worker) monitor_entry;
	bool is_monitored;
	bool is_background_run;

	/* Eviction. */
	worker_evictor *evict;
	LIST_ENTRY(worker) evictable_entry;
	char oom_score[8]; /* the earlier oom_score_adj, or empty */
};

/* worker.c */

/*
 * Unless the worker has a `failure`, the caller sends `order.parcel` to the process that is to fork
 * it. The caller also gives the worker a family.
 */
struct worker *worker_create(const struct worker_events *events, void *owner);

/*
 * Tells the first keeper of a member before it exists, so that the keeper spares it and raises the
 * family's limits.
 */
void family_add(struct family *family, struct worker *worker);

/* Gives the worker a new family, of which it is the first. */
void family_begin(struct worker *worker, const struct launch *launch);

/* Makes a new family that of an isolated fork of `source`. */
void family_nest(struct family *family, const struct worker *source);

/* "kernel" or "process", for messages. */
const char *worker_noun(const struct worker *worker);

/* Opens one of a ready worker's namespaces, such as "user", into the parcel. False with errno. */
bool worker_add_namespace(const struct worker *worker, const char *kind, struct fd_parcel *parcel);

bool worker_tell_keeper(struct worker *worker, struct link_message *message);
void worker_announce_if_ready(struct worker *worker);
void worker_end_output(struct worker *worker);

/* Closes the worker's descriptors and takes it off every list, but does not free it. */
void worker_close(struct worker *worker);

/* worker_start.c */

/* Gives a new worker the family and the namespaces of `sharer`. If false, the order has ended. */
bool worker_join(struct worker *worker, const struct worker *sharer);

/* For a worker that has its plan. `process` is as in builder.h. */
void worker_start_directly(struct worker *worker, const struct setup *process);

/* spawned.c: handles LINK_SPAWNED. Takes the descriptor out of the parcel. */
void spawned_accept(struct worker *process, int32_t pid, struct fd_parcel *parcel);

/* worker_end.c */
void worker_order_kill(struct worker *worker);
void worker_on_deadline(struct deadline *deadline);

/* Kills a worker that has misbehaved. `fault` continues the sentence "the kernel ...". */
void worker_reject(struct worker *worker, const char *fault);

/* Kills a starting worker with `limit`, as a descriptor for its `purpose` could not be received. */
void worker_lacks_descriptor(struct worker *worker, const char *purpose);

/* `report` is NULL if the keeper gave none. May free the worker. */
void worker_report_end(struct worker *worker, const struct link_end *report);

/* host_workspace.c: handles LINK_WORKSPACE. Takes the descriptor out of the parcel. */
void host_workspace_accept(struct worker *worker, const struct link_workspace *id,
                           struct fd_parcel *parcel);

/* worker_network.c: handles LINK_LISTENERS. Takes the descriptors out of the parcel. */
void worker_accept_listeners(struct worker *worker, const struct link_listeners *listeners,
                             struct fd_parcel *parcel);

/* isolated.c */
void isolated_order(struct worker *copy, struct worker *source, uint32_t flags);

/* Handles LINK_SANDBOX, and orders the copy. Takes the descriptors out of the parcel. */
void isolated_take_sandbox(struct worker *copy, struct fd_parcel *handles);

/* Call when any worker is killed or closed. A copy that waits for it as its source fails. */
void isolated_cancel(struct worker *worker);

/* survivors.c */
void survivors_drain(const struct worker_limits *limits);

/* Takes a keeper's report of survivors. False if more must be killed; another report follows. */
bool survivors_accept(struct worker *worker, struct link_cutoff spared);

/* Turns an ended worker into the handle of its survivors. The handle keeps its link, pipes, family
 * and limits. */
void survivors_begin(struct worker *worker);

/* channel.c */
void channel_open(struct worker *worker, int fd);
void channel_stop(struct worker *worker);
void channel_close(struct worker *worker);

/* Resumes reading records, once the keeper has acknowledged a message. */
void channel_resume(struct worker *worker);

/* Sends a JOB_COPY, taking over the parcel. */
void channel_order_copy(struct worker *source, uint32_t flags, const struct copy_order *order,
                        struct fd_parcel *parcel);

/* Handles the records that the worker sent before it died. */
void channel_read_last(struct worker *worker);

/* limit_monitor.c */
void limit_monitor_add(struct worker *worker);
void limit_monitor_remove(struct worker *worker);
void limit_monitor_describe(const struct worker *worker, struct link_limits *limits);
void limit_monitor_forward_oom_kill(const struct worker *sender, struct link_message *message);

/* eviction.c */
void eviction_make_room(struct worker_limits *limits);
void eviction_remove(struct worker *worker);
