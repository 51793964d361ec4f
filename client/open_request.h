/* An `open`, as the flags describe it. Failures are reported here. */
#pragma once

#include "client/connection.h"
#include "client/options.h"

#define NEEDS_NEWER_SUPERVISOR                                                                     \
	" needs a newer supervisor than the one that runs; stop that with `cellar shutdown`"

enum shell_choice {
	SHELL_UNSAID,
	SHELL_BUILT_IN,
	SHELL_IPYTHON,
	SHELL_IPYTHON_IF_INSTALLED
};

enum tracking_choice {
	TRACKING_UNSAID,
	TRACKING_REQUIRED,
	TRACKING_IF_POSSIBLE
};

/* A field that is NULL, false or empty is left out. */
struct open_request {
	const char *name, *kernel, *share, *network, *documents, *undo_steps;
	char *interpreter, *workspace, *cwd;
	char *python;                    /* the user's Python, for a kernel of another language */
	struct strlist read, write, env; /* `env` holds NAME=VALUE */
	struct strlist allow_hosts, secrets; /* as the flags have them, so with no values */
	bool publishes;                      /* is no field, but needs a feature: see publish.h */
	enum shell_choice shell;
	enum tracking_choice tracking;
	bool durable, gpu, trusted, protects, repository, hide_nested_env, has_no_time_limits;
};

/*
 * Takes what the flags say, and no defaults. `kernel` is the one to expect if the flags name none,
 * or NULL. Free the request either way.
 */
bool open_request_read(struct open_request *request, const struct options *options,
                       const char *kernel);
void open_request_copy(struct open_request *copy, const struct open_request *request);
void open_request_free(struct open_request *request);

/* Checks the flags' paths and interpreter, as open_request_read() does. */
bool open_request_check_paths(const struct options *options);

/* Sets *folder to the working directory, for free(3). */
bool open_request_find_here(char **folder);

/* Whether the supervisor has the feature. If not, reports that `what` needs a newer one. */
bool open_request_needs(const struct connection *connection, const char *feature, const char *what);

/* For an older supervisor, leaves out what cells can do without, with a notice; or else fails. */
bool open_request_fit(struct open_request *request, const struct connection *connection);

/* Whether there is any field that an existing session must agree with. */
bool open_request_has_demands(const struct open_request *request);

/* Adds the caller's `inherit`, and returns as connection_ask() does. */
struct json *open_request_ask(const struct open_request *request, struct connection *connection,
                              bool create);
