/* The session that the flags describe, on a connection of its own. Failures are reported here. */
#pragma once

#include "client/languages.h"
#include "client/open_request.h"

/* A command's defaults, for what the flags leave out. */
struct session_defaults {
	const char *kernel; /* a built-in kernel, whose language the session must have; or NULL */
	const char *preferred;   /* what a new session gets in place of `kernel`; or NULL */
	bool starts_here;        /* in the working directory, even with --workspace */
	bool has_no_time_limits; /* no timeout, and no expiry */
	bool prefers_ipython;    /* for a new session, where it is installed */
	bool skips_open; /* for a live session, if no flag needs checking: `open` would wait */
	const char *cwd; /* where a new session starts; or NULL */
	const char *feature, *command; /* the supervisor must have it, for that command; or NULL */
	bool passes_env; /* --env is for the command's process too, so a live session will do */
	bool is_server;  /* a port that cannot be published is only a notice */
	bool takes_jupyter_names; /* for --kernel */
};

/* What the flags say of protecting cells. */
enum protection {
	PROTECTION_DEFAULT,
	PROTECTION_ON,
	PROTECTION_OFF
};

struct session {
	struct connection connection;
	struct open_request asked;
	struct json *opened; /* the response to `open`, unless that was skipped */
	const char *name;
	const char *file; /* that the cells come from, for hints; or NULL */
	int64_t generation;
	double timeout; /* for each cell; negative for the session's own */
	enum protection protection;
};

/* After a success, the stop signals are events of signals.h. */
bool session_open(struct session *session, const struct options *options,
                  const struct session_defaults *defaults);

/* Whether a response to `runs` shows a cell that later requests must wait for. */
bool session_is_busy(const struct json *runs);

/* Makes up for an `open` that was skipped, if that needs no wait. Returns whether `opened` is set.
 */
bool session_learn_unless_busy(struct session *session);

/* Disconnects. A named session keeps running. */
void session_leave(struct session *session);

/* connection_begin(), for a request about this session. */
struct buf *session_begin(struct session *session, const char *type);
