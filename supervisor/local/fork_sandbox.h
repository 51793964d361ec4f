/*
 * An isolated fork's files and sandbox, before it has a kernel. Making those takes most of a fork's
 * time, so a session that has made such a fork keeps a spare for the next, which is used if the
 * session's files have not changed meanwhile.
 */
#pragma once

#include "supervisor/local/fork.h"
#include "supervisor/plan/planning.h"

struct fork_sandbox;

struct fork_sandbox_events {
	/* The tracker has made the files, and fork_sandbox_build() is next; or it has failed. */
	void (*done)(void *context, enum error_code code, const char *message);
	void (*progress)(void *context, const char *message);
};

struct fork_sandbox {
	struct fork_place place;
	struct worker *worker; /* to copy into; NULL before the build, or after its end */
	struct answer warnings;

	/* Private. */
	struct local_session *parent;
	const struct fork_sandbox_events *events;
	void *context;
	struct planning planning;
	struct plan *plan; /* if the files come from the host */
	struct tracker *tracker;
	char *files;
	struct fd_parcel overlays;
	struct fork_sandbox *spare; /* that may do instead */
	bool is_waiting, is_discarded;
	struct deadline expiry;
};

/* `source` is the worker to be copied. `files` is a folder that stands for the parent's workspace,
 * or NULL. Uses up the parent's spare. */
struct fork_sandbox *fork_sandbox_start(struct local_session *parent, const struct worker *source,
                                        const char *files, const struct fork_sandbox_events *events,
                                        void *context);

/*
 * Gives the worker, for copy_options' `into`, and starts the next spare. The sandbox is nested in
 * that of `source`.
 */
struct worker *fork_sandbox_build(struct fork_sandbox *sandbox, struct worker *source);

/* Frees all that has not been taken over, and gives no more events. Accepts NULL. */
void fork_sandbox_discard(struct fork_sandbox *sandbox);

void fork_sandbox_discard_spare(struct local_session *session);
