#include "supervisor/services/checkpoints.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/base/home.h"
#include "supervisor/base/store.h"
#include "supervisor/local/background.h"
#include "supervisor/local/closing.h"
#include "supervisor/local/fork.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/resume.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/storing.h"
#include "supervisor/local/undo.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/request_type.h"

/* Fails the request if the workspace is lost. The store's own error would not say why. */
static bool
fail_if_workspace_lost(const struct local_session *session, struct request *request)
{
	struct buf why = {0};
	bool is_lost = !lost_folders_check_workspace(session, &why);

	if (is_lost)
		request_fail(request, ERROR_STORAGE_FAILED, "%s", buf_string(&why));
	buf_free(&why);
	return is_lost;
}

static struct task *
on_taken(struct storing *storing, const struct json *reply)
{
	struct local_session *session = storing->session;
	struct request *request = storing->request;
	const char *id = json_string(json_get(reply, "checkpoint"));

	if (reply_code(reply))
		catalog_recheck(session->base.name, session->base.options.stored);
	if (reply_code(reply) && request_is(request, REQUEST_CLOSES))
		log_warning("session %s stays open: %s", session->base.name, reply_message(reply));
	if ((reply_code(reply) && fail_if_workspace_lost(session, request)) ||
	    storing_failed(request, reply))
		return NULL;
	request->checkpoint = xstrdup(id);
	return storing->then(session, request);
}

struct task *
checkpoints_take(struct local_session *session, struct request *request, task_starter *then)
{
	bool is_last = request_is(request, REQUEST_CLOSES);
	const struct session_options *options = &session->base.options;
	struct buf call, why = {0};

	if (!is_last && !lost_folders_check_unmoved(session, &why)) {
		request_fail(request, ERROR_STORAGE_FAILED, "%s", buf_string(&why));
		buf_free(&why);
		return NULL;
	}
	store_begin(&call, "checkpoint", session->base.name);
	json_put_raw(&call, "options", options->stored, strlen(options->stored));
	json_put_bool(&call, "temporary", !session->base.is_named && !is_last);
	json_put_integer(&call, "epoch", session->base.epoch);
	json_put_integer(&call, "generation", session->base.generation);
	history_log_put(&session->history, &call, "history");
	if (request_string(request, "parent"))
		json_put_string(&call, "parent", request_string(request, "parent"));
	/* A host workspace outlasts its session anyway, and may be very large. */
	if (is_last && launch_host_workspace(&options->launch))
		json_put_null(&call, "folder");
	else
		storing_put_folder(&call, &options->launch, &options->access);
	catalog_note(session->base.name, options->stored);

	struct storing *storing = storing_new(session, request);

	storing->then = then;
	return storing_call(storing, &call, on_taken);
}

static struct task *
on_files_restored(struct storing *storing, const struct json *reply)
{
	struct local_session *session = storing->session;
	struct request *request = storing->request;

	if (storing_failed(request, reply))
		return NULL;
	if (request_string(request, "snapshot"))
		return snapshots_restore(session, request);
	undo_forget(session);
	json_put_integer(response_begin(request), "generation", session->base.generation);
	response_end(request);
	return NULL;
}

static struct task *
restore_files(struct storing *storing, const struct json *reply UNUSED)
{
	struct buf call;

	home_restore_scratch();
	store_begin(&call, "restore", storing->session->base.name);
	json_put_string(&call, "checkpoint", storing->request->checkpoint);
	storing_put_folder(&call, &storing->session->base.options.launch,
	                   &storing->session->base.options.access);
	return storing_call(storing, &call, on_files_restored);
}

/* The first destructive step. Restoring a snapshot afterwards also undoes the new generation. */
static struct task *
on_verified(struct storing *storing, const struct json *reply)
{
	if (storing_failed(storing->request, reply))
		return NULL;
	storing->session->base.generation++;
	storing->task.must_finish = true;
	background_abort_all(storing->session, ERROR_ABORTED, "the session's files were restored");
	return storing_end_kernel(storing, restore_files);
}

struct task *
checkpoints_restore(struct local_session *session, struct request *request)
{
	struct buf call;

	if (launch_host_workspace(&session->base.options.launch) &&
	    !request_flag(request, "overwrite")) {
		request_fail(request, ERROR_FORBIDDEN,
		             "that would replace the files in %s; \"overwrite\": true allows it",
		             session->base.options.launch.workspace);
		return NULL;
	}
	store_begin(&call, "verify", session->base.name);
	json_put_string(&call, "checkpoint", request->checkpoint);
	return storing_call(storing_new(session, request), &call, on_verified);
}

static void
on_forked(void *context, const struct json *reply)
{
	struct local_session *child = context;

	/* The store may have died between its commit and its answer. */
	bool is_in_doubt = reply_code(reply) == ERROR_STORAGE_FAILED;

	child->origin.has_forked_chain =
	    !reply_code(reply) || (is_in_doubt && !child->base.is_named);
	if (reply_code(reply) && child->state != LOCAL_CLOSING) {
		if (!child->origin.has_forked_chain && reply_code(reply) != ERROR_EXISTS)
			catalog_forget(child->base.name);
		if (is_in_doubt && child->base.is_named)
			catalog_recheck(child->base.name, child->base.options.stored);
		closing_fail_open(child, reply_code(reply), reply_message(reply));
	}
	session_release(&child->base);
}

/* The parent's task, which lasts until the child has answered the request. */
struct child_wait {
	struct task task;
	struct local_session *parent; /* NULL if the parent no longer waits */
	struct local_session *child;
};

static void
on_child_answered(void *context)
{
	struct child_wait *waiting = context;

	if (waiting->parent)
		lifecycle_end_task(waiting->parent);
	free(waiting);
}

static void
abort_wait(struct task *task, enum error_code code, const char *message UNUSED)
{
	struct child_wait *waiting = CONTAINER_OF(task, struct child_wait, task);

	waiting->parent = NULL;
	if (waiting->child->state != LOCAL_CLOSING)
		closing_discard(waiting->child, code, NULL);
}

/*
 * The child's name is taken at once. The store handles the child's resume after this fork, so the
 * resume finds the forked checkpoints.
 */
struct task *
checkpoints_fork(struct local_session *parent, struct request *request)
{
	const char *name = request_string(request, "name");
	struct buf call;

	if (!fork_may_begin(request))
		return NULL;

	struct local_session *child = local_session_fork(parent, request);
	const char *stored = child->base.options.stored;

	store_begin(&call, "fork", parent->base.name);
	json_put_string(&call, "checkpoint", request_string(request, "checkpoint"));
	json_put_string(&call, "name", child->base.name);
	json_put_raw(&call, "options", stored, strlen(stored));
	json_put_bool(&call, "temporary", !name);
	catalog_note(child->base.name, stored);
	session_retain(&child->base);
	store_call(child->base.name, &call, on_forked, child);

	struct child_wait *waiting = request->context = xcalloc(1, sizeof(*waiting));
	*waiting = (struct child_wait){.task.abort = abort_wait, .parent = parent, .child = child};
	request->answered = on_child_answered;
	request->created = true;
	child->origin.is_checkpoint_fork = true;
	resume_start(child);
	lifecycle_enqueue(child, request);
	return &waiting->task;
}

static void
on_listed(void *context, const struct json *reply)
{
	struct request *request = context;

	if (storing_failed(request, reply))
		return;
	json_put_value(response_begin(request), "checkpoints", json_get(reply, "checkpoints"));
	response_end(request);
}

void
checkpoints_list(struct request *request)
{
	const char *name = request_string(request, "session");
	struct buf call;

	if (!catalog_may_have(name)) {
		json_put_raw(response_begin(request), "checkpoints", "[]", 2);
		response_end(request);
		return;
	}
	store_begin(&call, "list", name);
	store_call(name, &call, on_listed, request);
}

static void
on_dropped(void *context, const struct json *reply)
{
	struct request *request = context;

	if (storing_failed(request, reply))
		return;
	if (json_integer(json_get(reply, "left"), 1) == 0)
		catalog_note_empty(request_string(request, "session"));
	request_succeed(request);
}

void
checkpoints_drop(struct request *request)
{
	const char *name = request_string(request, "session");
	struct buf call;

	store_begin(&call, "drop", name);
	json_put_string(&call, "checkpoint", request_string(request, "checkpoint"));
	store_call(name, &call, on_dropped, request);
}
