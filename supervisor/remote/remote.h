/*
 * A session whose kernel is in another supervisor: a durable supervisor, or one on a backend. The
 * name, the owner, the expiry and the fence stay here. Requests are forwarded as they come, over
 * an upstream, and their frames are passed back.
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

/* What differs between the places where a session can be. */
struct remote_kind {
	/* Sees each request before it is forwarded. */
	enum admission (*admit)(struct remote_session *remote, struct request *request,
	                        struct buf *why);
	/* Gives an upstream to where the session is, or is to be made. */
	struct upstream *(*connect)(struct remote_session *remote);
	/* Adds to why the upstream failed, and says whether a new upstream can take its place. */
	bool (*handle_loss)(struct remote_session *remote, struct buf *why);

	/* The other functions may be NULL. A named fork with no upstream shares its parent's. */
	struct upstream *(*connect_fork)(const struct remote_session *parent);
	void (*inherit)(struct remote_session *fork, const struct remote_session *parent);
	/* May change the `origin` that an `open` is told. */
	void (*describe)(const struct remote_session *remote, const char **origin);
	/* Writes the `guards` of an `open`, in place of the remote supervisor's. */
	void (*put_guards)(struct buf *out);
	/* Clears the place away when the session has ended, and answers `closer` if there is one.
	 */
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
	char *remote_name; /* on a backend, an unnamed fork has another name than here */
	struct upstream_user user;
	TAILQ_HEAD(, forward) forwards;
	unsigned ordered;        /* how many of the forwards take a turn there */
	bool is_confirming_idle; /* the runs have been asked for, and nothing has happened since */
	int64_t rss_kb;
	struct deadline ticker; /* for deadlines.c */

	/* For a session that outlasts its upstream. */
	char *loss; /* why the upstream was lost, while its requests are being told */
	bool may_reconnect;
	struct buf reopening; /* the `open` that made the session */
	int64_t generation_base, epoch_base;
};

typedef void remote_response_handler(struct remote_session *remote, struct request *request,
                                     const struct json *response);

/* What a remote session does with a type of request, beyond forwarding. Any member may be unset. */
struct remote_handler {
	/* As the request arrives. Returns false after seeing to the answer. */
	bool (*receive)(struct remote_session *remote, struct request *request);
	/* Applies the response to the session, and answers the request. */
	remote_response_handler *respond;

	/* Whether the request needs this supervisor's store or library, as a backend has neither.
	 */
	bool (*needs_store)(const struct request *request);
	/* Keeps the catalog true: see shared_store.h. */
	remote_response_handler *note_stored;

	/* How many seconds a distrusted supervisor has for its answer: see deadlines.h. */
	double (*allowance)(const struct remote_session *remote, const struct request *request);

	/* A field that the first release refuses, and what that release does instead. */
	const char *newer_field, *older_behaviour;
	bool
	    has_other_generation; /* the response's `generation` is not the session's present one */
	bool restarts_kernel;     /* the session is listed as starting meanwhile */
	bool has_data_result;     /* the response's `result` is data, and must not be cut as text */
};

/* Never NULL. */
const struct remote_handler *remote_handler_of(const struct request *request);

/* Makes a session for an `open`. Takes over what `options` holds. */
struct session *remote_session_open(const struct remote_kind *kind, const char *name,
                                    const struct session_options *options,
                                    struct connection *owner);

/* Makes a session for a row of a durable supervisor's `sessions`. NULL if the row is no use. */
struct session *remote_session_adopt(const struct remote_kind *kind, const char *place,
                                     const struct json *row);

/* Makes the session that the remote supervisor has forked, and called `remote_name`. */
struct remote_session *remote_session_fork(struct remote_session *parent,
                                           const struct request *request, const char *remote_name);

/* Follows ADMIT_LATER. With a code, the request that has waited fails. */
void remote_prepared(struct remote_session *remote, enum error_code code, const char *message);

/* Fails a request here. An ordered request is still answered after those before it. */
void remote_refuse(struct remote_session *remote, struct request *request, enum error_code code,
                   const char *message);

/* Ends the session here. Its requests get `code`. `closer`, which may be NULL, succeeds. */
void remote_end(struct remote_session *remote, enum error_code code, const char *message,
                struct request *closer);

/* The same, after sending a `close` whose answer nobody waits for. */
void remote_abandon(struct remote_session *remote, enum error_code code, const char *message,
                    struct request *closer);
