/* Parked copies of a session's kernel: for `snapshot`, and from before protected cells. */
#pragma once

#include "supervisor/run/run.h"
#include "supervisor/session/session.h"

#define MAX_SNAPSHOTS 128
#define UNDO_DEPTH 8

struct snapshot {
	TAILQ_ENTRY(snapshot) entry;
	struct session *session;
	struct worker *worker;
	char *checkpoint; /* of its files, or NULL */
	char *id;         /* NULL for one that is there for `undo` */
};

/* If there is none, it answers the request. */
bool snapshots_have_room(const struct session *session, struct request *request);

task_starter snapshots_take, snapshots_restore, snapshots_undo;
void snapshots_drop(struct session *session, struct request *request);

/* The one that the request names. If there is none, it answers the request. */
struct snapshot *snapshots_named(struct session *session, struct request *request);

/* Goes back for the `%undo` cell at the head of the queue, which stays there, condemned if not. */
struct task *snapshots_undo_for_cell(struct session *session, struct request *request);

/* Parks a copy for the cell at the head of the queue, which stays there. */
struct task *snapshots_protect(struct session *session, struct request *request);

/*
 * For a protected cell whose kernel has died: brings back the one from before it, and ends the run.
 * If that cannot be done it calls lifecycle_lose_kernel(). NULL if there is nothing to try.
 */
struct task *snapshots_recover(struct session *session, struct run *run);

void snapshots_forget(struct session *session, bool named_too);
