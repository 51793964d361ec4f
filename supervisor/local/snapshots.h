/* Parked copies of a session's kernel that have names: `snapshot`, `restore` and `drop`. */
#pragma once

#include "supervisor/local/session.h"

#define MAX_SNAPSHOTS 128

struct snapshot {
	TAILQ_ENTRY(snapshot) entry;
	struct local_session *session;
	struct worker *worker;
	char *checkpoint; /* of its files, or NULL */
	char *id;
};

/* If there is none, it answers the request. */
bool snapshots_have_room(const struct local_session *session, struct request *request);

task_starter snapshots_take, snapshots_restore;

/*
 * A kernel writes out its files' buffers as it is copied. This has it do so ahead of a checkpoint,
 * which would otherwise lack what the snapshot after it takes to be written.
 */
struct task *snapshots_flush(struct local_session *session, struct request *request,
                             task_starter *then);

void snapshots_drop(struct local_session *session, struct request *request);

/* The one that the request names. If there is none, it answers the request. */
struct snapshot *snapshots_named(struct local_session *session, struct request *request);

void snapshots_forget(struct local_session *session);
