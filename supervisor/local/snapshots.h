/* Named, parked copies of a session's kernel: `snapshot`, `restore` and `drop`. */
#pragma once

#include "supervisor/local/session.h"

#define MAX_SNAPSHOTS 128

struct snapshot {
	TAILQ_ENTRY(snapshot) entry;
	struct local_session *session;
	struct worker *worker;
	char *checkpoint; /* of its files, or NULL */
	char *files; /* a folder with those files, once an isolated fork has needed them; or NULL */
	char *id;
};

/* If there is no room, answers the request. */
bool snapshots_have_room(const struct local_session *session, struct request *request);

task_starter snapshots_take, snapshots_restore;

/*
 * Makes the kernel flush its file buffers, by copying the kernel and discarding the copy. Without
 * this, a checkpoint would lack data that the following snapshot regards as written.
 */
struct task *snapshots_flush(struct local_session *session, struct request *request,
                             task_starter *then);

void snapshots_drop(struct local_session *session, struct request *request);

/* The snapshot that the request names. If there is none, answers the request. */
struct snapshot *snapshots_named(struct local_session *session, struct request *request);

void snapshots_forget(struct local_session *session);
