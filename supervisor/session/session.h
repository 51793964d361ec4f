/*
 * What all sessions have, wherever their kernel is: a name, options, an owner, an expiry, streams
 * and a reference count. An implementation embeds a struct session, and supplies its operations.
 *
 * A session is freed from the loop, after its last reference has gone. So a session that exists
 * when a function is called still exists when the function returns, though it may have ended.
 */
#pragma once

#include "supervisor/session/options.h"

#define CLOSED_MESSAGE "the session was closed"
#define SHUTDOWN_MESSAGE "the supervisor is shutting down"
#define RUN_ID_SIZE 17 /* of an id that the supervisor invents, with its NUL */

/* Whether requests reach the implementation. In the middle two phases they are deferred. */
enum session_phase {
	SESSION_OPEN,
	SESSION_PREPARING, /* one request waits for a check, a permission or a helper */
	SESSION_CLOSING,   /* a `close` is under way, and may yet fail */
	SESSION_ENDED,     /* the name is free, and only references keep the session */
};

struct session;

struct session_status {
	const char *state; /* as `sessions` gives it */
	int64_t rss_kb;
	pid_t pid;      /* 0 if the kernel is not this supervisor's */
	bool is_closed; /* not listed, though the `close` has yet to be confirmed */
};

struct session_ops {
	/* Carries out a request, and sees that it is answered. */
	void (*submit)(struct session *session, struct request *request);
	/* Ends the session now, and keeps what is stored. Unanswered requests get `code`. */
	void (*end)(struct session *session, enum error_code code, const char *message);
	/* Whether an ordered request is being carried out. */
	bool (*is_busy)(const struct session *session);
	/*
	 * The idle time is up. Calls session_expire(), now or later, unless a background run is
	 * active.
	 */
	void (*confirm_idle)(struct session *session);
	/* This and confirm_idle may be NULL for a session that is never established. */
	void (*get_status)(const struct session *session, struct session_status *status);
	/* The grants have changed, or a local session's taint: judge its connections again. May be
	 * NULL. */
	void (*reconsider)(struct session *session);
	/* Called from the loop when no reference is left. Calls session_free(), now or later. */
	void (*destroy)(struct session *session);
	bool is_remote; /* another supervisor has the kernel, and may write to our store */
};

struct session {
	char *name; /* first, so that a pointer to a name can be a search key */
	const struct session_ops *ops;
	struct session_options options;
	enum session_phase phase;
	bool is_named;         /* by its client; an unnamed session ends with its connection */
	bool established;      /* the session has had a kernel that was ready */
	bool has_remote_guard; /* a trusted supervisor checks its shell cells */
	int64_t epoch, generation;

	struct session *next_sharer; /* itself, unless it shares: see sharing.h */
	struct request_queue deferred;
	struct request *prepared;     /* in SESSION_PREPARING */
	TAILQ_HEAD(, stream) streams; /* oldest first: see stream.h */

	/* Private to session/. */
	TAILQ_ENTRY(session) entry;
	bool is_registered;
	void *streams_by_id; /* for tsearch(3) */
	unsigned references;
	ev_idle destructor; /* never started, only fed */
	struct deadline expiry;
	struct watch owner_gone;
	LIST_HEAD(, attachment) attachments;
	bool close_may_overtake;
	struct forked_job *check_job;
};

/*
 * Sets up a session that is the first member of a zeroed allocation, with one reference. Takes over
 * the contents of `options`. Nobody can find the session until it is registered.
 */
void session_init(struct session *session, const struct session_ops *ops, const char *name,
                  const struct session_options *options);

/*
 * Sets up and registers the session that a `fork` request makes. An unnamed child is called
 * `suggested_name` if that is given and free.
 */
void session_init_fork(struct session *child, const struct session *parent,
                       const struct request *request, const char *suggested_name);

/* Makes the session findable. `owner` is NULL for a named session. */
void session_register(struct session *session, struct connection *owner);

/* Frees the name, and stops the expiry. Follow with session_answer_waiting() of routing.h. */
void session_end(struct session *session);

void session_retain(struct session *session);
void session_release(struct session *session);
void session_free(struct session *session);

/* Restarts the expiry timer if the session is idle, and otherwise stops the timer. */
void session_set_idle(struct session *session, bool is_idle);

/* Whether a client keeps the session alive, or the session is preparing a request or closing. */
bool session_is_in_use(const struct session *session);

/* Closes an idle session. A named session keeps its files and its checkpoints. */
void session_expire(struct session *session);

/* Whether every session has been freed, including those that have ended. */
bool sessions_are_gone(void);
