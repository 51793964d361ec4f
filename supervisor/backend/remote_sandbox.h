/*
 * One sandbox on a backend, for a session and its forks. A sandbox that may exist is recorded in
 * the instance store, so that a later supervisor can destroy it.
 */
#pragma once

#include <sys/queue.h>

#include "supervisor/backend/protection.h"
#include "supervisor/session/session.h"

/* `code` is ERROR_NONE for success. */
typedef void remote_sandbox_callback(void *context, enum error_code code, const char *message);

struct remote_sandbox {
	LIST_ENTRY(remote_sandbox) entry;
	unsigned users;
	struct helper helper;
	struct protection protection;
	char *session; /* the name of the session that the sandbox was made for */
	bool is_named, was_resumed;
	char *sandbox_id;
	char *snapshot, *successor; /* the recorded snapshot, and the next while it is recorded */

	struct cleanup *cleanup; /* set just before the sandbox may exist */
	struct helper_run *link;
	char *link_errors;     /* the message of a link that has ended */
	char *destroy_failure; /* the message of the last failed `destroy` */

	/* The operation in progress. Only one runs at a time. */
	struct helper_run *run;
	remote_sandbox_callback *done;
	void *context;
	struct request *closer; /* answered when the sandbox has been destroyed */
};

/* The result has one user. Nothing is made on the backend yet. */
struct remote_sandbox *remote_sandbox_new(const struct session *session,
                                          const struct backend_settings *backend);

/* These call `done` from the loop, unless the last user has left by then. */
void remote_sandbox_create(struct remote_sandbox *sandbox, remote_sandbox_callback *done,
                           void *context);
void remote_sandbox_snapshot(struct remote_sandbox *sandbox, remote_sandbox_callback *done,
                             void *context);
void remote_sandbox_sync(struct remote_sandbox *sandbox, const struct buf *pairs,
                         remote_sandbox_callback *done, void *context);

/* Runs `connect`, replacing any existing link. Gives a socket, or -1. */
int remote_sandbox_connect(struct remote_sandbox *sandbox);

/* Ends the helper of an abandoned link, since the helper may not notice by itself. */
void remote_sandbox_disconnect(struct remote_sandbox *sandbox);

/* What the link's helper has written to its standard error. */
const char *remote_sandbox_link_errors(struct remote_sandbox *sandbox);

/* Cancels the operation in progress, whose `done` is not called. */
void remote_sandbox_cancel(struct remote_sandbox *sandbox);

/* The last user destroys the sandbox. `closer`, which may be NULL, is answered after that. */
void remote_sandbox_leave(struct remote_sandbox *sandbox, struct request *closer);

/* At start-up: destroys the sandboxes in the store's records, which a dead supervisor has left. */
void remote_sandboxes_reap(const struct json *records);

/*
 * Appends a guard for each note of undeleted.h. remote_sandbox_create() retries destroying the
 * sandboxes whose notes are ours.
 */
void remote_sandboxes_put_undeleted(struct buf *out);

bool remote_sandboxes_are_gone(void);

/* At exit: logs the sandboxes that are not yet destroyed. Their clean-up processes go on. */
void remote_sandboxes_report_remaining(void);
