/* Runs a backend's helper program: see docs/backend-helpers.md. */
#pragma once

#include "protocol/errors.h"
#include "supervisor/config/backends.h"

#define HELPER_UNSUPPORTED 3
#define HELPER_SNAPSHOT_GONE 4
#define HELPER_INSTANCE_PATTERN "cellar-????????????????"

/* A copy of a helper's settings, so that a reload does not affect a live sandbox. */
struct helper {
	char *backend;
	struct strlist command, variables;
	char instance[24]; /* CELLAR_INSTANCE */
	char digest[BACKEND_DIGEST_SIZE];
};

/* Chooses a new instance name, and sets the variables as for a session with no options. */
void helper_init(struct helper *helper, const struct backend_settings *backend);

/* Sets an environment variable. A `value` of NULL is empty. */
void helper_set(struct helper *helper, const char *variable, const char *value);
void helper_free(struct helper *helper);

struct helper_result {
	int status;           /* as a shell gives it */
	enum error_code code; /* ERROR_NONE, or the error to fail the request with */
	const char *line;     /* the first line of the helper's output */
	const char *message;  /* explains `code` */
};

/* Called from the loop, even if the helper could not be started. */
typedef void helper_callback(void *context, const struct helper_result *result);

/* `input` may be NULL. */
struct helper_run *helper_run(const struct helper *helper, const char *operation,
                              const struct buf *input, helper_callback *done, void *context);

/* Runs `connect`, and gives the supervisor's end of the helper's input and output, or -1. */
struct helper_run *helper_connect(const struct helper *helper, int *socket, helper_callback *done,
                                  void *context);

/*
 * Starts a clean-up process, which outlives the supervisor and runs `destroy` when its input ends:
 * when `*input` is closed, or the supervisor dies. A line written to `*input` is the sandbox's id.
 * `*input` is -1 if the process could not be started.
 *
 * If `destroy` fails and the sandbox has no note yet (see undeleted.h), the process writes the
 * note, and leaves a child that retries for a day, or until the note is removed.
 */
struct helper_run *helper_start_cleanup(const struct helper *helper, int *input,
                                        helper_callback *done, void *context);

/* Closes `*input`, and gives the clean-up process the deadline of any other operation. */
void helper_release_cleanup(struct helper_run *run, int *input);

/* Ends the helper and its process group. `done` is still called. */
void helper_cancel(struct helper_run *run);

/* The same, but `done` is not called. */
void helper_abandon(struct helper_run *run);

/* The end of the helper's standard error so far, without the last newline. */
const char *helper_errors(struct helper_run *run);

/* Counts the running helpers, except clean-up processes, which may outlive the supervisor. */
size_t helpers_count(void);
