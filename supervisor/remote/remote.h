/*
 * Sessions that live in another supervisor: a durable supervisor, for a durable one, or one on a
 * backend. Here such a session has its name, its owner, its expiry and its fence. Its requests are
 * passed on as they come, and their frames passed back.
 */
#pragma once

#include "supervisor/base/deadline.h"
#include "supervisor/net/upstream.h"
#include "supervisor/session/session.h"

struct relay;

enum admission {
	ADMIT_NOW,
	ADMIT_LATER, /* the kind calls relay_resume(), and until then all requests wait */
	ADMIT_NEVER, /* it is `unsupported` there, and the kind says why */
};

/* What differs between the places where a session can be. */
struct relay_kind {
	/* Gives an upstream to where the session is, or is to be made. */
	struct upstream *(*connect)(struct relay *relay);

	/* Adds to why the upstream was lost, and says whether a new one could take its place. */
	bool (*handle_loss)(struct relay *relay, struct buf *why);

	/* For a named fork of it. If this is NULL, or gives that, it shares its parent's upstream.
	 */
	struct upstream *(*connect_fork)(const struct relay *parent);

	/* These may be NULL. The first sees each request before it is passed on. */
	enum admission (*admit)(struct relay *relay, struct request *request, struct buf *why);
	void (*inherit)(struct relay *fork, const struct relay *parent);

	/* May change the `origin` that an `open` is told. */
	void (*describe)(const struct relay *relay, const char **origin);

	/* If set, writes the `guards` of an `open`, in place of the remote supervisor's. */
	void (*put_guards)(struct buf *out);

	/* The session has ended. This answers `closer`, which may be NULL. */
	void (*leave)(struct relay *relay, struct request *closer);

	bool is_distrusted;    /* so deadlines are kept here too */
	enum error_code loss;  /* what its requests get when the upstream is lost */
	const char *remote;    /* for that message */
	bool shares_our_store; /* so its checkpoints are in our catalog */
};

struct relay {
	const struct relay_kind *kind;
	struct session *session;
	char *place;       /* for its kind to use */
	char *remote_name; /* on a backend, an unnamed fork has another name than here */
	struct upstream_user user;
	TAILQ_HEAD(, forward) forwards;
	unsigned ordered; /* how many of those take a turn there */
	bool is_closing;  /* so later requests wait, to learn whether it did */
	bool is_held;     /* see ADMIT_LATER */
	bool is_expiring; /* for expiry.c */
	int64_t rss_kb;
	void *state;            /* for its kind */
	struct deadline ticker; /* for deadlines.c */

	/* For a session that outlasts its upstream. */
	char *loss; /* why the upstream was lost, while its requests are being told */
	bool may_reconnect;
	struct buf reopening; /* the members of the `open` that made it */
	int64_t generation_base, epoch_base;
};

/* Makes a session that has no kernel here into a relayed one. `place` may be NULL. */
void relay_begin(struct session *session, const struct relay_kind *kind, const char *place,
                 struct connection *owner);

/* For one that exists there already, and may be running a cell. */
void relay_adopt(struct session *session, const struct relay_kind *kind, const char *place);

/* Sees that the request is answered. The session may be freed before this returns. */
void relay_forward(struct session *session, struct request *request);

/* With a code, the request that was held fails. */
void relay_resume(struct relay *relay, enum error_code code, const char *message);

/* Ends it here, and frees it. Its requests get `verdict`; `closer`, which may be NULL, succeeds. */
void relay_end(struct session *session, enum error_code verdict, const char *message,
               struct request *closer);
