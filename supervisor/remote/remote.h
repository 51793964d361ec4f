/*
 * A session whose kernel is in another supervisor, either durable or on a backend. The name, the
 * owner, the expiry and the epoch stay here. Requests are forwarded as they come, over an upstream,
 * and their frames are passed back.
 */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/net/upstream.h"
#include "supervisor/session/options.h"
#include "supervisor/session/session.h"

struct remote_session;

enum admission {
	ADMIT_NOW,
	ADMIT_LATER, /* the kind will call remote_prepared(); later requests are deferred */
	ADMIT_NEVER, /* the request is `unsupported` there, and the kind says why */
};

/* What differs between durable sessions and sessions on a backend. */
struct remote_kind {
	/* Sees each request before it is forwarded. */
	enum admission (*admit)(struct remote_session *remote, struct request *request,
	                        struct buf *why);
	/* Gives an upstream to the supervisor that has the session, or is to make the session. */
	struct upstream *(*connect)(struct remote_session *remote);
	/*
	 * Adds detail to `why`, and returns whether a new upstream can replace the lost upstream.
	 */
	bool (*handle_loss)(struct remote_session *remote, struct buf *why);

	/* The functions below may be NULL. A named fork with no upstream shares its parent's. */
	struct upstream *(*connect_fork)(const struct remote_session *parent);
	void (*inherit)(struct remote_session *fork, const struct remote_session *parent);
	/* May change the `origin` in the response to an `open`. */
	void (*describe)(const struct remote_session *remote, const char **origin);
	/* Writes the `guards` of an `open`, in place of the remote supervisor's. */
	void (*put_guards)(struct buf *out);
	/* Cleans up after the session has ended, and answers `closer` unless that is NULL. */
	void (*leave)(struct remote_session *remote, struct request *closer);

	const char *title;      /* of the remote supervisor or the link, for messages */
	enum error_code loss;   /* the error for requests whose upstream is lost */
	double silence_seconds; /* see upstream_keep_alive() */
	bool is_distrusted;     /* the guard, the caps and the deadlines apply here too */
	bool shares_our_store;  /* the session's checkpoints are in our catalog */
};

struct remote_session {
	struct session base;
	const struct remote_kind *kind;
	char *place;       /* for the kind: which remote supervisor */
	void *state;       /* also for the kind */
	char *remote_name; /* differs from our name for an unnamed fork on a backend */
	char *parent_name; /* of a fork that was made through this supervisor; or NULL */
	struct upstream_user user;
	TAILQ_HEAD(, forward) forwards;
	unsigned ordered;        /* how many of the forwards are ordered requests */
	bool is_confirming_idle; /* `runs` was sent, and nothing has happened since */
	int64_t rss_kb;
	struct decisions *decisions; /* see decisions.h; or NULL */
	struct deadline ticker;      /* for deadlines.c */
	struct watch listener_left;  /* for requests/listen.c */

	/* For a session that outlasts its upstream. */
	char *loss; /* why the upstream was lost, while its requests are failed */
	bool may_reconnect;
	struct buf reopening; /* the `open` that made the session */
	int64_t generation_base, epoch_base;
};

typedef void remote_response_handler(struct remote_session *remote, struct request *request,
                                     const struct json *response);

/* What a remote session does with a type of request, beyond forwarding. Members are optional. */
struct remote_handler {
	/* Called as the request arrives. Returns false if it has taken over the request. */
	bool (*receive)(struct remote_session *remote, struct request *request);
	/* Applies the response to the session, and answers the request. */
	remote_response_handler *respond;

	/* Whether the request needs this supervisor's store or library, which a backend lacks. */
	bool (*needs_store)(const struct request *request);
	/*
	 * For a long answer that comes at once, and so cannot be paused: its usual size at most.
	 * A client's further requests are not read while too many such answers are due.
	 */
	size_t answer_bytes;
	/* Keeps the catalog up to date: see shared_store.h. */
	remote_response_handler *note_stored;

	/* How many seconds a distrusted supervisor has for its answer: see deadlines.h. */
	double (*allowance)(const struct remote_session *remote, const struct request *request);

	/* A field that the first release refuses, and what that release does instead. */
	const char *newer_field, *older_behaviour;
	bool has_other_generation; /* the response's `generation` may be out of date */
	bool has_data_result; /* the response's `result` is data, and must not be cut as text */
	bool is_endless; /* the cap on streamed text holds for each frame, and not for their sum */
	bool
	    is_uncapped; /* only the frame cap holds for streamed text, as for a lossless process */
};

/* Never NULL. */
const struct remote_handler *remote_handler_of(const struct request *request);

/* Makes a session for an `open`. Takes over what `options` holds. */
struct session *remote_session_open(const struct remote_kind *kind, const char *name,
                                    const struct session_options *options,
                                    struct connection *owner);

/* Has a new session, before its first request, go to the supervisor of another remote session. */
void remote_session_place_beside(struct session *session, const struct session *other);

/* Makes a session for a row of a durable supervisor's `sessions`. NULL if the row is unusable. */
struct session *remote_session_adopt(const struct remote_kind *kind, const char *place,
                                     const struct json *row);

/* Makes the session that the remote supervisor has forked, and called `remote_name`. */
struct remote_session *remote_session_fork(struct remote_session *parent,
                                           const struct request *request, const char *remote_name);

/* Follows ADMIT_LATER. If `code` is set, the waiting request fails. */
void remote_prepared(struct remote_session *remote, enum error_code code, const char *message);

/* Fails a request locally. An ordered request is still answered after earlier ordered requests. */
void remote_refuse(struct remote_session *remote, struct request *request, enum error_code code,
                   const char *message);

/* Ends the session locally. Its requests get `code`. `closer`, which may be NULL, succeeds. */
void remote_end(struct remote_session *remote, enum error_code code, const char *message,
                struct request *closer);

/* The same, after sending a `close` whose answer nobody waits for. */
void remote_abandon(struct remote_session *remote, enum error_code code, const char *message,
                    struct request *closer);
