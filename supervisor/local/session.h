/* A session whose kernel is a worker of this supervisor. lifecycle.h has its state machine. */
#pragma once

#include "protocol/capture.h"
#include "supervisor/base/history_log.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/local/git_guard.h"
#include "supervisor/local/immediate.h"
#include "supervisor/local/ports.h"
#include "supervisor/local/precopy.h"
#include "supervisor/local/task.h"
#include "supervisor/local/tracking.h"
#include "supervisor/permissions/decider.h"
#include "supervisor/sandbox/folder.h"
#include "supervisor/session/options.h"
#include "supervisor/session/session.h"

enum local_state {
	LOCAL_RESUMING,  /* the store is bringing back files and history, before the first kernel */
	LOCAL_STARTING,  /* the kernel is not ready yet */
	LOCAL_RETRYING,  /* the same, after a start that failed for no known reason */
	LOCAL_RELEASING, /* the kernel is ready, but must wait: see use_kernel() */
	LOCAL_IDLE,
	LOCAL_RUNNING,    /* a cell or a query */
	LOCAL_WAITING,    /* for a task */
	LOCAL_REPLACING,  /* for a task that replaces the kernel with a copy: see takeover.h */
	LOCAL_RESTARTING, /* the kernel is being ended for a restart */
	LOCAL_STOPPING,   /* the kernel is being ended for a `close` with `keep` */
	LOCAL_SAVING,     /* the last checkpoint is being taken for that `close` */
	LOCAL_DOWN,       /* there is no kernel, until a request needs one */
	LOCAL_CLOSING,    /* the session has ended, and its kernel is being ended */
	LOCAL_STATES
};

/* Why undo cannot reach further back. */
enum undo_loss {
	UNDO_LOSS_NONE,
	UNDO_LOSS_UNPROTECTED,
	UNDO_LOSS_COUNT,
	UNDO_LOSS_BUDGET,
	UNDO_LOSS_MEMORY_MB,
	UNDO_LOSS_MACHINE,
	UNDO_LOSS_DEATH,
	UNDO_LOSS_NO_COPY,
};

/* See runs.h. */
struct kept_runs {
	unsigned ended[2]; /* in the foreground, and in the background */
	size_t bytes;
	struct strlist forgotten; /* a ring */
	size_t forgotten_count;
	void *forgotten_set; /* for tsearch(3) */
};

/* Where a session's files and history came from. */
struct origin {
	bool is_checkpoint;      /* a checkpoint was found, and resumed */
	bool is_checkpoint_fork; /* the session was made by a `fork` of a checkpoint */
	bool has_forked_chain;   /* the store has made that fork's checkpoints, or may have */
	struct strlist damaged;  /* messages for the opener about checkpoints that were set aside */
};

/* How isolated forks and their parents find each other, while both are open. */
struct lineage {
	bool is_isolated_fork;
	struct local_session *parent;
	LIST_ENTRY(local_session) entry;
	LIST_HEAD(, local_session) forks;
	struct fork_sandbox *spare; /* or NULL */
};

struct local_session {
	struct session base;
	enum local_state state;
	bool has_ipython;                         /* its latest kernel runs cells in IPython */
	struct local_session *auxiliary, *parent; /* see local_session_auxiliary() */
	struct origin origin;

	struct folder *folder;
	struct folder *workspace; /* NULL for a host workspace */
	double folders_checked;   /* these two are for lost_folders.c */
	bool reported_lost_folders;
	struct git_guard git;
	struct tracking tracking;
	struct lineage lineage;
	struct buf mount_stamps; /* for remount.c; if empty, the plan's hold */

	struct plan *plan; /* of its latest kernel; NULL before the first is ready */
	struct worker *worker;
	struct idle_stream *idle_stream; /* or NULL */
	struct worker_limits limits;
	ev_check release_check;         /* active in LOCAL_RELEASING */
	struct capture output[STREAMS]; /* written since the last cell was answered */
	char *notice;                   /* a guard for the next cell, and for copies before it */

	uint64_t sandbox_id; /* of its latest kernel */
	struct ports ports;
	struct decider decider;
	struct strlist network_guards; /* for the next cell or process */

	struct immediates immediates;
	struct request_queue queue;
	struct request_queue waiters; /* waiting restarts; in LOCAL_CLOSING, waiting closes */
	struct watch reader_drained;
	struct run *run;
	bool holds_answer; /* of a cell that has ended. The queue waits too: see run_end(). */
	struct task *task;
	struct takeover *takeover; /* what the task is for, in LOCAL_REPLACING */
	char *deletion_failure;    /* for the waiting closes */

	struct kept_runs runs;
	unsigned background_runs;
	LIST_HEAD(, process_run) processes; /* that have not ended, or have left others running */
	TAILQ_HEAD(, snapshot) snapshots;
	TAILQ_HEAD(, undo_step) undo_steps; /* newest first */
	enum undo_loss undo_loss;
	struct precopy precopy;
	struct history_log history;
};

#define MAX_ANSWER_FIELDS 5

/* What a local session does with a type of request. */
struct local_handler {
	/* Called as the request arrives. NULL queues the request, to wait for its turn. */
	void (*receive)(struct local_session *session, struct request *request);

	/* In its turn, a request is a task, or else a job for the kernel. */
	task_starter *task;
	bool (*task_needs_kernel)(const struct request *request); /* NULL for never */
	enum record_tag job;
	/* For a query: the only fields copied, so that a kernel cannot forge `id` or `ok`. */
	const char *answer_fields[MAX_ANSWER_FIELDS];

	/* If set, decides how the request at the head of the queue starts: see queue.h. */
	void (*take_turn)(struct local_session *session, struct request *request);
};

/* NULL unless there is a session, and it is local. */
struct local_session *local_session_of(struct session *session);

/* Makes and starts a session for an `open`. Takes over what `options` holds. `sharer`, unless it is
 * NULL, is the session whose sandbox the new one shares. */
struct session *local_session_open(const char *name, const struct session_options *options,
                                   struct connection *owner, struct local_session *sharer);

/* Makes the child for a `fork`. The caller gives the child folders and a kernel, or resumes it. */
struct local_session *local_session_fork(const struct local_session *parent,
                                         const struct request *request);

/*
 * A second session with an empty kernel, for a request that needs the language but no variables,
 * and must not wait for a cell. The auxiliary session is not in the registry, and ends with its
 * parent or after idling.
 */
struct local_session *local_session_auxiliary(struct local_session *parent);
