/*
 * A remote sandbox is one sandbox on a backend, for a session and its forks. While it may exist it
 * is in the instance store, so that a later supervisor can destroy it.
 */
#pragma once

#include <sys/queue.h>

#include "supervisor/backend/protection.h"
#include "supervisor/session/session.h"

/* With ERROR_NONE for success. */
typedef void remote_sandbox_callback(void *context, enum error_code code, const char *message);

struct remote_sandbox {
	LIST_ENTRY(remote_sandbox) entry;
	unsigned users;
	struct helper helper;
	struct protection protection;
	char *session; /* the one that it was made for */
	bool is_named, was_resumed;
	char *sandbox_id;
	char *snapshot, *successor; /* the one on record, and one that is being put there */

	struct cleanup *cleanup; /* from just before it may exist */
	struct helper_run *link;
	char *last_words;      /* of a link that has ended */
	char *destroy_failure; /* the last one's message */

	/* What is under way, of which there is one thing at a time. */
	struct helper_run *run;
	remote_sandbox_callback *done;
	void *context;
	struct request *closer; /* answered when it has been destroyed */
};

/* With one user. Nothing is made yet. */
struct remote_sandbox *remote_sandbox_new(const struct session *session,
                                          const struct backend_settings *backend);

/* These call `done` from the loop, unless the last user has left by then. */
void remote_sandbox_create(struct remote_sandbox *sandbox, remote_sandbox_callback *done,
                           void *context);
void remote_sandbox_snapshot(struct remote_sandbox *sandbox, remote_sandbox_callback *done,
                             void *context);
void remote_sandbox_sync(struct remote_sandbox *sandbox, const struct buf *pairs,
                         remote_sandbox_callback *done, void *context);

/* Runs `connect`, in place of any link that it has. Gives a socket, or -1. */
int remote_sandbox_connect(struct remote_sandbox *sandbox);

/* Ends the helper of a link that has been given up, since it may not notice by itself. */
void remote_sandbox_disconnect(struct remote_sandbox *sandbox);

/* What the link has said on its standard error. */
const char *remote_sandbox_last_words(struct remote_sandbox *sandbox);

/* `done` is not called for what is under way. */
void remote_sandbox_cancel(struct remote_sandbox *sandbox);

/* The last user destroys it. `closer`, which may be NULL, is answered after that. */
void remote_sandbox_leave(struct remote_sandbox *sandbox, struct request *closer);

/* At start-up: destroys the sandboxes in the store's records, which a dead supervisor has left. */
void remote_sandboxes_reap(const struct json *records);

/* Appends a guard for each sandbox of undeleted.h. remote_sandbox_create() tries again to destroy
 * ours. */
void remote_sandboxes_put_undeleted(struct buf *out);

bool remote_sandboxes_are_gone(void);

/* As we exit: logs those that have not been destroyed so far. Their clean-up processes go on. */
void remote_sandboxes_report_remaining(void);
