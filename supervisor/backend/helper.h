/* Runs a backend's helper program: see docs/backend-helpers.md. */
#pragma once

#include "protocol/errors.h"
#include "supervisor/config/backends.h"

#define HELPER_UNSUPPORTED 3
#define HELPER_SNAPSHOT_GONE 4
#define HELPER_INSTANCE_PATTERN "cellar-????????????????"

/* All that running it takes, so that a reload does not change it for a sandbox that exists. */
struct helper {
	char *backend;
	struct strlist command, variables;
	char instance[24]; /* CELLAR_INSTANCE */
	char digest[BACKEND_DIGEST_SIZE];
};

/* With a new instance, and the variables of a session that has asked for nothing. */
void helper_init(struct helper *helper, const struct backend_settings *backend);

/* A `value` of NULL is empty. */
void helper_set(struct helper *helper, const char *variable, const char *value);
void helper_free(struct helper *helper);

struct helper_result {
	int status;           /* as a shell gives it */
	enum error_code code; /* for a request that it has failed */
	const char *line;     /* the first of its output */
	const char *message;  /* with a code */
};

/* Called from the loop, even if it could not be started. */
typedef void helper_callback(void *context, const struct helper_result *result);

/* `input` may be NULL. */
struct helper_run *helper_run(const struct helper *helper, const char *operation,
                              const struct buf *input, helper_callback *done, void *context);

/* Runs `connect`, giving our end of its input and output, or -1. */
struct helper_run *helper_connect(const struct helper *helper, int *socket, helper_callback *done,
                                  void *context);

/*
 * Starts a process that outlives us, and runs `destroy` once *clean-up process is closed, by us or
 * by our death. A line written there is the sandbox's id. *clean-up process is -1 if it could not
 * be started.
 *
 * If `destroy` fails and there is no note of undeleted.h yet, the process writes the note, and
 * leaves a child to go on trying for a day, or until the note has gone. So nothing depends on our
 * staying.
 */
struct helper_run *helper_arm(const struct helper *helper, int *cleanup, helper_callback *done,
                              void *context);

/* Closes *clean-up process. From then on it has as long as any operation has. */
void helper_let_go(struct helper_run *run, int *cleanup);

/* Ends it and its process group. `done` is still called. */
void helper_cancel(struct helper_run *run);

/* The same, but `done` is not called. */
void helper_abandon(struct helper_run *run);

/* The end of its standard error so far, without the last newline. */
const char *helper_last_words(struct helper_run *run);

/* Not counting those of helper_arm(), which we need not outlast. */
size_t helpers_count(void);
