#include "supervisor/local/snapshots.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/random.h"
#include "protocol/json_write.h"
#include "supervisor/base/janitor.h"
#include "supervisor/local/copying.h"
#include "supervisor/local/response.h"
#include "supervisor/local/takeover.h"

static const struct copy_options to_park = {.flags = JOB_PARK | JOB_HOLD, .mount = -1};

static void
destroy(struct snapshot *snapshot)
{
	TAILQ_REMOVE(&snapshot->session->snapshots, snapshot, entry);
	if (snapshot->files)
		janitor_remove(snapshot->files, NULL, NULL);
	free(snapshot->files);
	free(snapshot->id);
	free(snapshot->checkpoint);
	free(snapshot);
}

static void
discard(struct snapshot *snapshot)
{
	copying_discard(snapshot->session, snapshot->worker);
	destroy(snapshot);
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	struct snapshot *snapshot = owner;

	log_warning("session %s has lost a snapshot: %s", snapshot->session->base.name, end->cause);
	destroy(snapshot);
}

/* The newest is first. */
static struct snapshot *
add(struct local_session *session, struct worker *parked, const char *id)
{
	static const struct worker_events events = {.ended = on_ended};
	struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));

	*snapshot = (struct snapshot){.session = session, .worker = parked, .id = xstrdup(id)};
	TAILQ_INSERT_HEAD(&session->snapshots, snapshot, entry);
	worker_hand_over(parked, &events, snapshot);
	worker_set_limits(parked, &session->limits);
	return snapshot;
}

static struct snapshot *
find(const struct local_session *session, const char *id)
{
	struct snapshot *snapshot;

	TAILQ_FOREACH (snapshot, &session->snapshots, entry)
		if (strcmp(snapshot->id, id) == 0)
			break;
	return snapshot;
}

struct snapshot *
snapshots_named(struct local_session *session, struct request *request)
{
	const char *id = request_string(request, "snapshot");
	struct snapshot *snapshot = find(session, id);

	if (!snapshot)
		request_fail(request, ERROR_NOT_FOUND, "the session %s has no snapshot \"%s\"",
		             session->base.name, id);
	return snapshot;
}

static void
on_taken(struct copying *copying, struct worker *copy)
{
	struct buf *out = response_begin(copying->request);
	char id[17];

	random_hex(id, sizeof(id));
	add(copying->session, copy, id)->checkpoint = xstrdup(copying->request->checkpoint);
	json_put_string(out, "snapshot", id);
	if (copying->request->checkpoint)
		json_put_string(out, "checkpoint", copying->request->checkpoint);
	response_put_guards(out, &copying->answer);
	response_end(copying->request);
}

bool
snapshots_have_room(const struct local_session *session, struct request *request)
{
	const struct snapshot *snapshot;
	size_t count = 0;

	TAILQ_FOREACH (snapshot, &session->snapshots, entry)
		count++;
	if (count >= MAX_SNAPSHOTS)
		request_fail(request, ERROR_LIMIT, "a session may have %d snapshots; drop one",
		             MAX_SNAPSHOTS);
	return count < MAX_SNAPSHOTS;
}

static struct task *
park(struct local_session *session, struct request *request, struct copying plan)
{
	plan.session = session;
	plan.request = request;
	plan.failed = copying_fail_request;
	if (session->worker)
		return copying_start(&plan, session->worker, &to_park);
	request_fail(request, ERROR_KERNEL_DIED, "the kernel died before it was copied");
	return NULL;
}

struct task *
snapshots_take(struct local_session *session, struct request *request)
{
	return park(session, request, (struct copying){.made = on_taken});
}

static void
on_flushed(struct copying *copying, struct worker *copy)
{
	copying_discard(copying->session, copy);
}

struct task *
snapshots_flush(struct local_session *session, struct request *request, task_starter *then)
{
	return park(session, request, (struct copying){.made = on_flushed, .then = then});
}

static void
on_restored(struct copying *copying, struct worker *copy UNUSED)
{
	struct local_session *session = copying->session;
	struct buf *out = response_begin(copying->request);

	/*
	 * Take back the generation that was added when the kernel was ended to restore the files.
	 */
	session->base.generation -= copying->request->checkpoint != NULL;
	json_put_integer(out, "generation", session->base.generation);
	response_put_guards(out, &copying->answer);
	response_end(copying->request);
}

struct task *
snapshots_restore(struct local_session *session, struct request *request)
{
	struct snapshot *snapshot = snapshots_named(session, request);

	if (!snapshot)
		return NULL;
	return takeover_start(&(struct copying){.session = session,
	                                        .request = request,
	                                        .made = on_restored,
	                                        .failed = copying_fail_request},
	                      snapshot->worker, NULL);
}

void
snapshots_drop(struct local_session *session, struct request *request)
{
	struct snapshot *snapshot = snapshots_named(session, request);

	if (!snapshot)
		return;
	discard(snapshot);
	request_succeed(request);
}

void
snapshots_forget(struct local_session *session)
{
	for (struct snapshot *snapshot = TAILQ_FIRST(&session->snapshots), *next; snapshot;
	     snapshot = next) {
		next = TAILQ_NEXT(snapshot, entry);
		discard(snapshot);
	}
}
