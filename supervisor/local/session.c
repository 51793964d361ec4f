#include "supervisor/local/session.h"

#include "common/alloc.h"
#include "common/proctree.h"
#include "supervisor/local/closing.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/process.h"
#include "supervisor/local/resume.h"
#include "supervisor/local/runs.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/sharing.h"

#define AUXILIARY_IDLE_SECONDS 10

static void
submit(struct session *base, struct request *request)
{
	struct local_session *session = local_session_of(base);
	const struct local_handler *handler = request->type->local;

	if (handler->receive)
		handler->receive(session, request);
	else
		TAILQ_INSERT_TAIL(&session->queue, request, entry);
	lifecycle_touch(session);
}

static void
end(struct session *base, enum error_code code, const char *message UNUSED)
{
	closing_start(local_session_of(base), code, NULL);
}

static bool
is_busy(const struct session *base)
{
	const struct local_session *session = (const struct local_session *)base;

	return session->run || session->task;
}

static void
confirm_idle(struct session *base)
{
	struct local_session *session = local_session_of(base);

	if (session->parent)
		closing_start(session, ERROR_ABORTED, NULL);
	else if (session->background_runs == 0 && processes_count(session, false) == 0)
		session_expire(base);
}

static void
get_status(const struct session *base, struct session_status *status)
{
	const struct local_session *session = (const struct local_session *)base;
	struct process process;

	if (is_busy(base))
		status->state = "busy";
	else if (session->state == LOCAL_IDLE || session->state == LOCAL_DOWN)
		status->state = "idle";
	status->pid = session->worker ? worker_pid(session->worker) : 0;
	if (status->pid && process_read(status->pid, &process))
		status->rss_kb = (int64_t)process.resident_kb;
}

static void
on_folders_removed(void *context)
{
	struct local_session *session = context;

	closing_answer(session);
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		capture_clear(&session->output[stream]);
	runs_forget_ids(session);
	git_guard_free(&session->git);
	buf_free(&session->mount_stamps);
	strlist_free(&session->origin.damaged);
	history_log_free(&session->history);
	free(session->deletion_failure);
	free(session->notice);
	strlist_free(&session->network_guards);
	plan_release(session->plan);
	session_free(&session->base);
}

static void
destroy(struct session *base)
{
	struct local_session *session = local_session_of(base);

	tracking_free(&session->tracking);
	folder_leave(session->folder, session->workspace, on_folders_removed, session);
}

static void
reconsider(struct session *base)
{
	network_reconsider(local_session_of(base));
}

static const struct session_ops local_ops = {.submit = submit,
                                             .reconsider = reconsider,
                                             .end = end,
                                             .is_busy = is_busy,
                                             .confirm_idle = confirm_idle,
                                             .get_status = get_status,
                                             .destroy = destroy};

struct local_session *
local_session_of(struct session *session)
{
	return session && session->ops == &local_ops
	           ? CONTAINER_OF(session, struct local_session, base)
	           : NULL;
}

/* After session_init(). */
static void
init(struct local_session *session)
{
	const struct session_options *options = &session->base.options;

	session->limits.memory_mb = options->memory_mb;
	session->limits.processes = options->processes;
	TAILQ_INIT(&session->snapshots);
	TAILQ_INIT(&session->undo_steps);
	TAILQ_INIT(&session->queue);
	TAILQ_INIT(&session->waiters);
	immediate_init(&session->immediates);
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		capture_init(&session->output[stream], options->max_output, options->truncation);
	lifecycle_init(session);
}

static void
share_folders(struct local_session *session, struct local_session *sharer)
{
	struct launch *launch = &session->base.options.launch;

	session->folder = folder_use(sharer->folder);
	session->workspace = folder_use(sharer->workspace);
	launch->folder = xstrdup(sharer->base.options.launch.folder);
	launch->managed = xstrdup(sharer->base.options.launch.managed);
	sharing_join(&session->base, &sharer->base);
}

struct session *
local_session_open(const char *name, const struct session_options *options,
                   struct connection *owner, struct local_session *sharer)
{
	struct local_session *session = xcalloc(1, sizeof(*session));

	session_init(&session->base, &local_ops, name, options);
	session_register(&session->base, owner);
	init(session);
	if (sharer)
		share_folders(session, sharer);
	if (!owner && catalog_may_have(name))
		resume_start(session);
	else
		lifecycle_begin(session, NULL);
	return &session->base;
}

struct local_session *
local_session_fork(const struct local_session *parent, const struct request *request)
{
	struct local_session *child = xcalloc(1, sizeof(*child));

	session_init_fork(&child->base, &parent->base, request, NULL);
	init(child);
	child->has_ipython = parent->has_ipython;
	history_log_share(&child->history, &parent->history);
	if (!child->base.options.launch.is_isolated)
		git_guard_inherit(child, parent);
	return child;
}

struct local_session *
local_session_auxiliary(struct local_session *parent)
{
	const struct session_options *model = &parent->base.options;

	if (parent->auxiliary)
		return parent->auxiliary;

	struct local_session *session = xcalloc(1, sizeof(*session));
	char *name = xasprintf("%s (auxiliary)", parent->base.name);
	struct session_options options = {
	    .is_configured = model->is_configured,
	    .idle_timeout = AUXILIARY_IDLE_SECONDS,
	    .max_output = model->max_output,
	};

	/* The interpreter may lie in the workspace, and its template serves only sessions alike. */
	template_key_copy(&options.template_key, &model->template_key);
	launch_copy(&options.launch, &model->launch);
	options.launch.has_documents = options.launch.is_isolated = false;
	options.launch.overlays = 0;
	access_copy(&options.access, &model->access);
	session_init(&session->base, &local_ops, name, &options);
	init(session);
	session->parent = parent;
	parent->auxiliary = session;
	lifecycle_begin(session, NULL);
	free(name);
	return session;
}
