#include "supervisor/session/session.h"

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/base/heap.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"
#include "supervisor/session/sharing.h"
#include "supervisor/session/stream.h"

static size_t allocated;

static void
on_unreferenced(struct ev_loop *loop UNUSED, ev_idle *watcher, int events UNUSED)
{
	struct session *session = CONTAINER_OF(watcher, struct session, destructor);

	session->ops->destroy(session);
}

static void
on_expiry(struct deadline *deadline)
{
	struct session *session = CONTAINER_OF(deadline, struct session, expiry);

	if (!session_is_in_use(session))
		session->ops->confirm_idle(session);
}

static void
on_owner_gone(struct watch *watch)
{
	struct session *session = CONTAINER_OF(watch, struct session, owner_gone);

	session_submit(session, request_internal("close", session->name, NULL, false));
}

void
session_init(struct session *session, const struct session_ops *ops, const char *name,
             const struct session_options *options)
{
	session->name = name ? xstrdup(name) : registry_invent_name();
	session->ops = ops;
	session->next_sharer = session;
	session->options = *options;
	session->generation = session->epoch = session->references = 1;
	TAILQ_INIT(&session->deferred);
	TAILQ_INIT(&session->streams);
	ev_idle_init(&session->destructor, on_unreferenced);
	deadline_init(&session->expiry, on_expiry);
	allocated++;
}

void
session_register(struct session *session, struct connection *owner)
{
	struct session_options *options = &session->options;

	session->is_named = !owner;
	if (!options->idle_timeout_given)
		options->idle_timeout = session->is_named ? settings.idle_timeout : 0;
	/* The main supervisor, which is our client, decides when these sessions expire. */
	if (settings.is_remote)
		options->idle_timeout = 0;
	if (owner)
		connection_watch(owner, CONNECTION_GONE, &session->owner_gone, on_owner_gone);
	registry_add(session);
}

void
session_init_fork(struct session *child, const struct session *parent,
                  const struct request *request, const char *suggested_name)
{
	const char *name = request_string(request, "name");
	struct session_options options;

	session_options_copy(&options, &parent->options);
	if (request_string(request, "checkpoint"))
		session_options_make_managed(&options);
	else if (request_flag(request, "isolate"))
		session_options_isolate(&options);
	if (suggested_name && registry_find(suggested_name))
		suggested_name = NULL;
	session_init(child, parent->ops, name ?: suggested_name, &options);
	session_register(child, name ? NULL : request->connection);
	attachments_note(child, request->connection);
}

void
session_end(struct session *session)
{
	session->phase = SESSION_ENDED;
	registry_remove(session);
	sharing_leave(session);
	watch_cancel(&session->owner_gone);
	deadline_stop(&session->expiry);
	if (session->check_job)
		forked_job_cancel(session->check_job);
}

void
session_retain(struct session *session)
{
	session->references++;
}

void
session_release(struct session *session)
{
	if (--session->references == 0)
		ev_feed_event(EV_DEFAULT, &session->destructor, EV_CUSTOM);
}

void
session_free(struct session *session)
{
	for (struct stream *stream, *next = TAILQ_FIRST(&session->streams); (stream = next);) {
		next = TAILQ_NEXT(stream, entry);
		stream_unlist(stream);
	}
	attachments_forget(session);
	session_options_free(&session->options);
	free(session->name);
	free(session);
	allocated--;
	heap_trim_soon();
}

void
session_set_idle(struct session *session, bool is_idle)
{
	bool may_expire = is_idle && session->phase != SESSION_ENDED;

	deadline_set(&session->expiry, may_expire ? session->options.idle_timeout : 0);
}

bool
session_is_in_use(const struct session *session)
{
	return session->phase != SESSION_OPEN || attachments_have_keepalive(session);
}

void
session_expire(struct session *session)
{
	/* A host workspace outlasts the session anyway, but a plain `close` deletes checkpoints. */
	bool keep = session->is_named && (!launch_host_workspace(&session->options.launch) ||
	                                  catalog_find(session->name));

	log_info("session %s has expired", session->name);
	session_submit(session, request_internal("close", session->name, "keep", keep));
}

bool
sessions_are_gone(void)
{
	return allocated == 0;
}
