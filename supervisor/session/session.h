/* Sessions, and the register of their names. What happens to one is in lifecycle.h. */
#pragma once

#include "supervisor/base/deadline.h"
#include "supervisor/base/history_log.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/local/answer.h"
#include "supervisor/local/task.h"
#include "supervisor/net/request.h"
#include "supervisor/sandbox/folder.h"
#include "supervisor/session/documents.h"

enum session_state {
	SESSION_STARTING, /* its kernel is not ready yet */
	SESSION_IDLE,
	SESSION_RUNNING,
	SESSION_WAITING, /* for its task */
	SESSION_DYING,   /* its kernel is being ended for a restart */
	SESSION_DOWN,    /* it has no kernel, and gets one when that is needed */
	SESSION_CLOSING, /* it has no name any more, and is freed when all is cleared away */
	SESSION_STATES
};

/* Why undo reaches no further back than it does. */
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

/* Fixed when it is opened, unless it says otherwise. A fork has its parent's. */
struct session_options {
	char *kernel;
	char *opening; /* the fields of `open` that are stored with it, as a JSON object */
	struct template_key template_key;
	struct launch launch;
	struct folder *folder, *workspace; /* the second only if it is managed */
	struct worker_limits limits;
	struct strlist interpreter_paths; /* of those that its `open` named */
	struct strlist env;               /* what the template key does not hold */
	double timeout, idle_timeout;
	size_t max_output;
	enum truncation truncation;
	bool idle_timeout_given; /* if not, it is set as the session is made */
	struct strlist host_functions;
	struct documents documents;
	bool chooses_code; /* its `open` had a say in what its template runs */
	enum taint taint;  /* these two are what it has seen, and only ever rise */
	bool untrusted;
	bool protect;
	unsigned undo_steps;
};

/* See runs.h. */
struct run_list {
	TAILQ_HEAD(, run) list;
	unsigned ended[2]; /* in the foreground, and in the background */
	size_t bytes;
	struct strlist forgotten; /* a ring */
	size_t forgotten_count;
	void *by_id, *forgotten_set; /* for tsearch(3) */
};

struct session {
	char *name; /* first, so that a pointer to a name can stand for a session in a search */
	TAILQ_ENTRY(session) entry;
	struct session_options options;
	struct session *aside, *principal; /* each other's: see session_create_aside() */

	struct relay *relay; /* if it lives in another supervisor, and so has no kernel here */
	struct gate *gate;   /* until its `open` is permitted */
	bool is_named;
	int64_t epoch;
	unsigned users; /* see lifecycle_retain() */

	enum session_state state;
	int64_t generation;
	struct worker *worker;
	bool established; /* it has had a kernel that was ready */
	bool retried;     /* this start is a second attempt */

	struct run *run;
	struct task *task;
	struct takeover *takeover; /* if that is what the task is for */
	ev_check release_check;    /* while a new kernel waits for the old one's locks to go */
	struct run_list runs;
	unsigned background_runs;
	TAILQ_HEAD(, snapshot) snapshots;
	TAILQ_HEAD(, undo_step) undo_steps; /* newest first */
	enum undo_loss undo_loss;
	struct request_queue queue;
	struct request_queue waiters; /* restarts, or when it is closing, closes */
	struct deadline expiry;
	LIST_HEAD(, attachment) attachments;
	struct watch owner_gone, reader_drained;

	/* To do with the store. */
	bool must_resume; /* before its first kernel */
	bool was_resumed;
	bool was_stored;    /* for a fork of a checkpoint: its chain has been made */
	bool is_unborn;     /* it is a fork of a checkpoint, and has not had a kernel yet */
	bool is_being_kept; /* it is closing with `keep`, which may yet fail */
	struct request_queue latecomers; /* who wait to learn whether it did */
	struct strlist set_aside;        /* what to tell of damaged checkpoints */
	char *close_failure;
	struct history_log history;

	struct capture output[STREAMS]; /* since the last cell was answered */
	char *notice;                   /* a guard for the next cell */

	/* See lost_folders.h. */
	double folders_checked;
	bool knows_of_lost_folders;
};

TAILQ_HEAD(session_list, session);

/* Those that have names, oldest first. */
extern struct session_list sessions;

/* Takes over what `options` holds. A `name` of NULL gets a new one. */
struct session *session_create(const char *name, const struct session_options *options);

/* The same, for one whose name another supervisor has invented. It keeps that if it is free. */
struct session *session_create_unnamed(const char *invented, const struct session_options *options);

/* All but the folders. */
void session_options_copy(struct session_options *copy, const struct session_options *options);
void session_options_free(struct session_options *options);

/*
 * A second kernel for `principal`, for what needs its language but not its variables, and must not
 * wait for its cell. It is in no list, and ends with its principal or after idling.
 */
struct session *session_create_aside(struct session *principal);

/* Gives a fork what it takes from its parent, other than options. */
void session_inherit(struct session *child, const struct session *parent);

struct session *session_find(const char *name);
void session_unregister(struct session *session);
void session_free(struct session *session);

size_t sessions_count(void);

/* Whether none is left, not even one that is closing. */
bool sessions_are_gone(void);

/* False if cells and tools would see different folders at the path of its host workspace. */
bool session_check_workspace(const struct session *session, struct buf *why);

/* Adds to an answer's guards what that check finds, and to the next foreground cell's the notice.
 */
void session_add_notices(struct session *session, struct answer *answer, bool is_background);
