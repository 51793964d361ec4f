#include "supervisor/services/checkpoints.h"

#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/home.h"
#include "supervisor/local/background.h"
#include "supervisor/local/closing.h"
#include "supervisor/local/fork.h"
#include "supervisor/local/history.h"
#include "supervisor/local/kernel.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/storing.h"
#include "supervisor/local/undo.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/options.h"

bool
checkpoints_may_exist(const char *name)
{
	/* A durable supervisor shares its store with a supervisor that tells it of no changes. */
	return settings.is_durable ? store_exists() : catalog_find(name) != NULL;
}

/* The store knows only that a folder is missing. */
static bool
blame_lost_workspace(const struct session *session, struct request *request)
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
	struct session *session = storing->session;
	struct request *request = storing->request;
	const char *id = json_string(json_get(reply, "checkpoint"));

	if (reply_code(reply))
		catalog_recheck(session->name, session->options.opening);
	if (reply_code(reply) && request->type == REQUEST_CLOSE)
		log_warning("session %s stays open: %s", session->name, reply_message(reply));
	if ((reply_code(reply) && blame_lost_workspace(session, request)) ||
	    storing_failed(request, reply))
		return NULL;
	request->checkpoint = xstrdup(id);
	if (request->type == REQUEST_SNAPSHOT)
		return snapshots_take(session, request);
	if (request->type == REQUEST_CLOSE) {
		lifecycle_close(session, ERROR_ABORTED, request);
		return NULL;
	}
	json_put_string(response_begin(request), "checkpoint", id);
	response_end(request);
	return NULL;
}

struct task *
checkpoints_take(struct session *session, struct request *request)
{
	const struct session_options *options = &session->options;
	struct buf call, why = {0};

	if (request->type != REQUEST_CLOSE && !session_check_workspace(session, &why)) {
		request_fail(request, ERROR_STORAGE_FAILED, "%s", buf_string(&why));
		buf_free(&why);
		return NULL;
	}
	store_begin(&call, "checkpoint", session->name);
	json_put_raw(&call, "options", options->opening, strlen(options->opening));
	json_put_bool(&call, "temporary", !session->is_named && request->type != REQUEST_CLOSE);
	json_put_integer(&call, "epoch", session->epoch);
	json_put_integer(&call, "generation", session->generation);
	history_log_put(&session->history, &call, "history");
	if (request_string(request, "parent"))
		json_put_string(&call, "parent", request_string(request, "parent"));
	/* A host workspace outlasts its session anyway, and may be very large. */
	if (request->type == REQUEST_CLOSE && options->launch.workspace)
		json_put_null(&call, "folder");
	else
		storing_put_folder(&call, &options->launch);
	catalog_note(session->name, options->opening);
	return storing_call(storing_new(session, request), &call, on_taken);
}

static struct task *
on_files_restored(struct storing *storing, const struct json *reply)
{
	struct session *session = storing->session;
	struct request *request = storing->request;

	if (storing_failed(request, reply))
		return NULL;
	if (request_string(request, "snapshot"))
		return snapshots_restore(session, request);
	undo_forget(session);
	json_put_integer(response_begin(request), "generation", session->generation);
	response_end(request);
	return NULL;
}

static struct task *
restore_files(struct storing *storing, const struct json *reply UNUSED)
{
	struct buf call;

	home_restore_scratch();
	store_begin(&call, "restore", storing->session->name);
	json_put_string(&call, "checkpoint", storing->request->checkpoint);
	storing_put_folder(&call, &storing->session->options.launch);
	return storing_call(storing, &call, on_files_restored);
}

/* Only now is anything given up. A snapshot that comes back takes the new generation back too. */
static struct task *
on_verified(struct storing *storing, const struct json *reply)
{
	if (storing_failed(storing->request, reply))
		return NULL;
	storing->session->generation++;
	storing->task.must_finish = true;
	background_abort_all(storing->session, ERROR_ABORTED, "the session's files were restored");
	return storing_end_kernel(storing, restore_files);
}

struct task *
checkpoints_restore(struct session *session, struct request *request)
{
	struct buf call;

	if (session->options.launch.workspace && !request_flag(request, "overwrite")) {
		request_fail(request, ERROR_FORBIDDEN,
		             "that would replace the files in %s; \"overwrite\": true allows it",
		             session->options.launch.workspace);
		return NULL;
	}
	store_begin(&call, "verify", session->name);
	json_put_string(&call, "checkpoint", request->checkpoint);
	return storing_call(storing_new(session, request), &call, on_verified);
}

static void
on_forked(void *context, const struct json *reply)
{
	struct session *child = context;

	/* The store may have died between its commit and its answer. */
	bool is_in_doubt = reply_code(reply) == ERROR_STORAGE_FAILED;

	child->was_stored = !reply_code(reply) || (is_in_doubt && !child->is_named);
	if (reply_code(reply) && child->state != SESSION_CLOSING) {
		if (!child->was_stored && reply_code(reply) != ERROR_EXISTS)
			catalog_forget(child->name);
		if (is_in_doubt && child->is_named)
			catalog_recheck(child->name, child->options.opening);
		lifecycle_fail_to_begin(child, reply_code(reply), reply_message(reply));
	}
	lifecycle_release(child);
}

/* The parent's turn lasts until the child has answered the request. */
struct birth {
	struct task task;
	struct session *parent; /* NULL if it no longer waits */
	struct session *child;
};

static void
on_born(void *context)
{
	struct birth *birth = context;

	if (birth->parent)
		lifecycle_end_task(birth->parent);
	free(birth);
}

static void
abort_birth(struct task *task, enum error_code verdict, const char *message UNUSED)
{
	struct birth *birth = CONTAINER_OF(task, struct birth, task);

	birth->parent = NULL;
	if (birth->child->state != SESSION_CLOSING)
		closing_discard(birth->child, verdict, NULL);
}

/* The child's name is taken at once. Its own first task follows this call, and finds the chain. */
struct task *
checkpoints_fork(struct session *parent, struct request *request)
{
	const char *name = request_string(request, "name");
	struct session_options options;
	struct buf call;

	if (!fork_may_begin(request))
		return NULL;
	session_options_copy(&options, &parent->options);
	opening_make_managed(&options);

	struct session *child = session_create(name, &options);
	session_inherit(child, parent);
	store_begin(&call, "fork", parent->name);
	json_put_string(&call, "checkpoint", request_string(request, "checkpoint"));
	json_put_string(&call, "name", child->name);
	json_put_raw(&call, "options", options.opening, strlen(options.opening));
	json_put_bool(&call, "temporary", !name);
	catalog_note(child->name, options.opening);
	lifecycle_retain(child);
	store_call(child->name, &call, on_forked, child);

	struct birth *birth = request->context = xcalloc(1, sizeof(*birth));
	*birth = (struct birth){.task.abort = abort_birth, .parent = parent, .child = child};
	request->answered = on_born;
	request->created = true;
	child->must_resume = child->is_unborn = true;
	lifecycle_begin(child, name ? NULL : request->connection, NULL);
	lifecycle_enqueue(child, request);
	return &birth->task;
}

static void
resume(struct session *session, const struct json *reply)
{
	JSON_FOREACH (sentence, json_get(reply, "set_aside")) {
		log_warning("session %s: %s" SEE_RUNBOOK("store-unusable"), session->name,
		            json_string(sentence));
		strlist_add(&session->set_aside, json_string(sentence) ?: "");
	}
	session->was_resumed = json_string(json_get(reply, "checkpoint"));
	/* What is set aside stays in the store until the session is closed. */
	if (!session->was_resumed && session->set_aside.count == 0)
		catalog_note_empty(session->name);
	session->epoch = MAX(1, json_integer(json_get(reply, "epoch"), 1));
	if (session->was_resumed && !session->is_unborn)
		session->generation = json_integer(json_get(reply, "generation"), 0) + 1;
	history_load(session, json_get(reply, "history"));
	lifecycle_end_task(session);
}

static void
on_resumed(void *context, const struct json *reply)
{
	struct session *session = context;
	const char *damage = json_string(json_first(json_get(reply, "set_aside")));

	if (session->state == SESSION_CLOSING) {
		/* There is nobody to tell. */
	} else if (reply_code(reply)) {
		lifecycle_fail_to_begin(session, reply_code(reply), reply_message(reply));
	} else if (damage && session->is_unborn) {
		/* A fork is of the checkpoint that was asked for, or of none. */
		lifecycle_fail_to_begin(session, ERROR_STORAGE_FAILED, damage);
	} else {
		resume(session, reply);
	}
	lifecycle_release(session);
}

static void
leave_running(struct task *task UNUSED, enum error_code verdict UNUSED, const char *message UNUSED)
{
}

struct task *
checkpoints_resume(struct session *session)
{
	static struct task resuming = {.abort = leave_running, .must_finish = true};
	struct buf call;

	kernel_make_folders(session);
	store_begin(&call, "resume", session->name);
	if (session->options.launch.workspace)
		json_put_null(&call, "folder");
	else
		storing_put_folder(&call, &session->options.launch);
	lifecycle_retain(session);
	store_call(session->name, &call, on_resumed, session);
	return &resuming;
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

	if (!checkpoints_may_exist(name)) {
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
