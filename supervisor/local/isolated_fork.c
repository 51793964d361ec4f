#include "supervisor/local/isolated_fork.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/base/home.h"
#include "supervisor/base/janitor.h"
#include "supervisor/base/store.h"
#include "supervisor/local/fork_sandbox.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/snapshots.h"

#define MAX_NAMED_PATHS 4

struct isolating {
	struct task task; /* until the kernel is being copied */
	struct local_session *parent;
	struct request *request; /* NULL once the task has been aborted */
	struct fork_sandbox *sandbox;
	char *restored; /* the folder into which the store is putting a snapshot's files */
};

static void
destroy(struct isolating *isolating)
{
	fork_sandbox_discard(isolating->sandbox);
	if (isolating->restored)
		janitor_remove(isolating->restored, NULL, NULL);
	free(isolating->restored);
	free(isolating);
}

/* The paths outside its workspace that the parent's cells can write. */
static void
name_read_only(struct isolating *isolating)
{
	const struct local_session *parent = isolating->parent;
	const char *workspace = parent->base.options.launch.workspace;
	const struct view *view = parent->plan ? &parent->plan->view : &(struct view){0};
	struct buf message = {0};
	size_t named = 0;

	buf_add_string(&message, "an isolated fork has no copy of these, and can only read them:");
	for (size_t i = 0; i < view->count && named <= MAX_NAMED_PATHS; i++) {
		const struct view_entry *entry = &view->entries[i];

		if (entry->kind == VIEW_WRITABLE &&
		    !(workspace && path_is_within(entry->path, workspace)))
			buf_printf(&message, " %s",
			           named++ < MAX_NAMED_PATHS ? entry->path : "and more");
	}
	if (named > 0)
		answer_add_guard(&isolating->sandbox->warnings, "files", buf_string(&message));
	buf_free(&message);
}

/* The paths in its workspace that the parent's cells can read, and the fork's cannot. */
static void
name_newly_hidden(struct isolating *isolating, const struct view *view)
{
	const struct local_session *parent = isolating->parent;
	const char *workspace = parent->base.options.launch.workspace;
	struct buf message = {0};
	size_t named = 0;

	buf_add_string(&message,
	               "the host has gained these secrets since the parent started, and they "
	               "are hidden from the fork, as from any new sandbox:");
	for (size_t i = 0; workspace && parent->plan && i < view->count && named <= MAX_NAMED_PATHS;
	     i++) {
		const struct view_entry *entry = &view->entries[i];
		const struct view_entry *parents =
		    view_hides(entry) ? view_find(&parent->plan->view, entry->path) : NULL;

		if (parents && !view_hides(parents) && path_is_within(entry->path, workspace))
			buf_printf(&message, " %s",
			           named++ < MAX_NAMED_PATHS ? entry->path : "and more");
	}
	if (named > 0)
		answer_add_guard(&isolating->sandbox->warnings, "files", buf_string(&message));
	buf_free(&message);
}

static void
on_made(struct copying *copying, struct worker *copy)
{
	struct isolating *isolating = copying->context;

	name_read_only(isolating);
	name_newly_hidden(isolating, &worker_plan(copy)->view);
	if (isolating->parent->base.options.launch.network)
		answer_add_guard(
		    &isolating->sandbox->warnings, "network",
		    "an isolated fork has only a loopback of its own, and not its parent's "
		    "network; download what it needs before forking");
	answer_add_guards(&copying->answer, &isolating->sandbox->warnings);
	fork_finish(copying, copy, &isolating->sandbox->place);
	destroy(isolating);
}

static void
on_failed(struct copying *copying, enum error_code code, const char *message)
{
	copying_fail_request(copying, code, message);
	destroy(copying->context);
}

static struct task *
copy_kernel(struct isolating *isolating, struct worker *source)
{
	return copying_start(
	    &(struct copying){.session = isolating->parent,
	                      .request = isolating->request,
	                      .context = isolating,
	                      .made = on_made,
	                      .failed = on_failed},
	    source,
	    &(struct copy_options){.flags = fork_flags(isolating->request),
	                           .mount = -1,
	                           .into = fork_sandbox_build(isolating->sandbox, source)});
}

/* Gives NULL, having answered the request, if there are no files or no worker to copy. */
static struct worker *
find_source(struct isolating *isolating, enum error_code code, const char *message)
{
	struct local_session *parent = isolating->parent;
	struct worker *source = code ? NULL : fork_source(parent, isolating->request);

	if (code)
		request_fail(isolating->request, code, "cannot give the fork its files: %s",
		             message);
	if (!source) {
		destroy(isolating);
		lifecycle_end_task(parent);
	}
	return source;
}

static void
on_files_made(void *context, enum error_code code, const char *message)
{
	struct isolating *isolating = context;
	struct worker *source = find_source(isolating, code, message);

	if (source)
		lifecycle_next_task(isolating->parent, copy_kernel(isolating, source));
}

static void
on_progress(void *context, const char *message)
{
	tracking_send_progress(((struct isolating *)context)->request, message);
}

static void
make_files(struct isolating *isolating, const struct worker *source,
           const struct snapshot *snapshot)
{
	static const struct fork_sandbox_events events = {on_files_made, on_progress};

	isolating->sandbox = fork_sandbox_start(
	    isolating->parent, source, snapshot ? snapshot->files : NULL, &events, isolating);
}

static void
on_restored(void *context, const struct json *reply)
{
	struct isolating *isolating = context;

	if (!isolating->request) {
		destroy(isolating);
		return;
	}

	struct worker *source = find_source(isolating, reply_code(reply), reply_message(reply));

	if (!source)
		return;

	struct snapshot *snapshot = snapshots_named(isolating->parent, isolating->request);

	snapshot->files = isolating->restored;
	isolating->restored = NULL;
	make_files(isolating, source, snapshot);
}

/* A snapshot's files are brought out of the store once, for all its isolated forks. */
static void
restore_files(struct isolating *isolating, const struct snapshot *snapshot)
{
	const char *name = isolating->parent->base.name;
	struct buf call;

	isolating->restored = home_session_folder();
	store_begin(&call, "restore", name);
	json_put_string(&call, "checkpoint", snapshot->checkpoint);
	json_put_string(&call, "folder", isolating->restored);
	store_call(name, &call, on_restored, isolating);
}

/* The store's call is not cancelled, so its folder is removed afterwards. */
static void
abort_isolating(struct task *task, enum error_code code, const char *message)
{
	struct isolating *isolating = CONTAINER_OF(task, struct isolating, task);

	request_fail(isolating->request, code, "%s", message);
	isolating->request = NULL;
	if (!isolating->restored)
		destroy(isolating);
}

static void
interrupt_isolating(struct task *task)
{
	struct local_session *parent = CONTAINER_OF(task, struct isolating, task)->parent;

	abort_isolating(task, ERROR_INTERRUPTED, "interrupted");
	lifecycle_end_task(parent);
}

static enum error_code
check(const struct local_session *parent, const struct worker *source,
      const struct request *request, struct buf *why)
{
	enum isolation isolation = parent->base.options.launch.isolation;

	if (!json_bool(request_field(request, "files"), true)) {
		fail(why, "an isolated fork always has its own files; leave out \"files\"");
		return ERROR_BAD_REQUEST;
	}
	if (isolation != ISOLATION_NAMESPACES) {
		fail(why, "an isolated fork needs the namespaces sandbox, and this session has %s",
		     isolation == ISOLATION_NONE
		         ? "no sandbox; open it without --trusted or --sandbox off"
		         : "Landlock's" SEE_RUNBOOK("no-sandbox"));
		return ERROR_UNSUPPORTED;
	}
	if (worker_depth(source) >= MAX_FORK_DEPTH) {
		fail(why,
		     "forks with their own files go %d deep; merge into an earlier session, and "
		     "fork that",
		     MAX_FORK_DEPTH);
		return ERROR_LIMIT;
	}
	return lost_folders_check_unmoved(parent, why) && lost_folders_check_workspace(parent, why)
	           ? ERROR_NONE
	           : ERROR_STORAGE_FAILED;
}

struct task *
isolated_fork_start(struct local_session *parent, struct request *request)
{
	struct worker *source = fork_source(parent, request);
	struct buf why = {0};

	if (!source || !fork_may_begin(request))
		return NULL;

	enum error_code code = check(parent, source, request, &why);

	if (code) {
		request_fail(request, code, "%s", buf_string(&why));
		buf_free(&why);
		return NULL;
	}

	struct isolating *isolating = xcalloc(1, sizeof(*isolating));
	const struct snapshot *snapshot =
	    request_string(request, "snapshot") ? snapshots_named(parent, request) : NULL;

	*isolating =
	    (struct isolating){{.abort = abort_isolating, .interrupt = interrupt_isolating},
	                       parent,
	                       .request = request};
	if (snapshot && snapshot->checkpoint && !snapshot->files)
		restore_files(isolating, snapshot);
	else
		make_files(isolating, source, snapshot);
	return &isolating->task;
}
