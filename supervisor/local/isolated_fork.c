#include "supervisor/local/isolated_fork.h"

#include <stdlib.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/base/home.h"
#include "supervisor/base/janitor.h"
#include "supervisor/base/store.h"
#include "supervisor/local/fork.h"
#include "supervisor/local/kernel.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/sandbox/fork_files.h"

#define MAX_NAMED_FOLDERS 4

struct isolating {
	struct task task; /* until the kernel is being copied */
	struct local_session *parent;
	struct request *request; /* NULL once the task has been aborted */
	struct tracker *tracker;
	struct fork_place place;
	char *restored; /* the folder into which the store is putting a snapshot's files */
	struct answer warnings;
};

static void
destroy(struct isolating *isolating)
{
	fork_place_free(&isolating->place);
	tracker_release(isolating->tracker);
	answer_free(&isolating->warnings);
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
	for (size_t i = 0; i < view->count && named <= MAX_NAMED_FOLDERS; i++) {
		const struct view_entry *entry = &view->entries[i];

		if (entry->kind == VIEW_WRITABLE &&
		    !(workspace && path_is_within(entry->path, workspace)))
			buf_printf(&message, " %s",
			           named++ < MAX_NAMED_FOLDERS ? entry->path : "and more");
	}
	if (named > 0)
		answer_add_guard(&isolating->warnings, "files", buf_string(&message));
	buf_free(&message);
}

static void
on_made(struct copying *copying, struct worker *copy)
{
	struct isolating *isolating = copying->context;

	name_read_only(isolating);
	if (isolating->parent->base.options.launch.network)
		answer_add_guard(
		    &isolating->warnings, "network",
		    "an isolated fork has only a loopback of its own, and not its parent's "
		    "network; download what it needs before forking");
	answer_add_guards(&copying->answer, &isolating->warnings);
	fork_finish(copying, copy, &isolating->place);
	destroy(isolating);
}

static void
on_failed(struct copying *copying, enum error_code code, const char *message)
{
	copying_fail_request(copying, code, message);
	destroy(copying->context);
}

/* Takes over `overlays`. */
static struct task *
copy_kernel(struct isolating *isolating, struct fd_parcel *overlays)
{
	struct local_session *parent = isolating->parent;
	struct worker *source = fork_source(parent, isolating->request);
	struct session_options options = parent->base.options;

	if (!source) {
		fd_parcel_close(overlays);
		destroy(isolating);
		return NULL;
	}
	options.launch = isolating->place.launch;

	struct isolation_options isolation = {
	    {&options.template_key, &options.launch, &options.access},
	    *overlays,
	    kernel_start_documents(&options)};

	return copying_start(&(struct copying){.session = parent,
	                                       .request = isolating->request,
	                                       .context = isolating,
	                                       .made = on_made,
	                                       .failed = on_failed},
	                     source,
	                     &(struct copy_options){.flags = fork_flags(isolating->request),
	                                            .mount = -1,
	                                            .isolation = &isolation});
}

static void
give_up(struct isolating *isolating, enum error_code code, const char *message)
{
	struct local_session *parent = isolating->request ? isolating->parent : NULL;

	if (parent)
		request_fail(isolating->request, code, "cannot give the fork its files: %s",
		             message);
	destroy(isolating);
	if (parent)
		lifecycle_end_task(parent);
}

static void
on_files_made(void *context, const struct json *reply, struct fd_parcel *parcel)
{
	struct isolating *isolating = context;
	struct fork_place *place = &isolating->place;
	struct local_session *parent = isolating->parent;
	struct fd_parcel overlays = {0};

	if (reply_code(reply)) {
		give_up(isolating, reply_code(reply), reply_message(reply));
	} else if (!fork_files_accept(&place->folder->fork_files, isolating->tracker, reply, parcel,
	                              &place->launch, &overlays) ||
	           !isolating->request) {
		fd_parcel_close(&overlays);
		give_up(isolating, ERROR_LIMIT,
		        "Too many open files" SEE_RUNBOOK("out-of-resources"));
	} else {
		tracking_take_reply(parent, reply, NULL, &isolating->warnings);
		lifecycle_next_task(parent, copy_kernel(isolating, &overlays));
	}
}

static void
on_progress(void *context, const char *message)
{
	tracking_send_progress(((struct isolating *)context)->request, message);
}

/* `source` is a folder that stands for the parent's workspace, or NULL. */
static void
make_files(struct isolating *isolating, const char *source)
{
	static const struct tracker_events events = {on_files_made, on_progress, false};
	struct local_session *parent = isolating->parent;
	const struct fork_files *files = parent->folder->fork_files;
	char *home = launch_host_path(&parent->base.options.launch, FOLDER_HOME);
	struct fd_parcel parcel = {0};
	struct buf call;

	tracking_begin_request(parent, &call, "fork");
	json_put_string(&call, "folder", isolating->place.folder->path);
	if (files) {
		fork_part_put(&files->home, &call, "home", &parcel);
	} else {
		json_open(&call, "home", '{');
		json_put_string(&call, "path", home);
		json_close(&call, '}');
	}
	if (source) {
		json_open(&call, "workspace", '{');
		json_put_string(&call, "path", source);
		json_close(&call, '}');
	}
	isolating->tracker = tracker_retain(parent->tracking.tracker);
	tracker_call(isolating->tracker, &call, &parcel, &events, isolating);
	free(home);
}

static void
on_restored(void *context, const struct json *reply)
{
	struct isolating *isolating = context;
	struct snapshot *snapshot =
	    isolating->request
	        ? snapshots_find(isolating->parent, request_string(isolating->request, "snapshot"))
	        : NULL;

	if (reply_code(reply) || !snapshot) {
		give_up(isolating, reply_code(reply) ?: ERROR_NOT_FOUND,
		        reply_code(reply) ? reply_message(reply) : "the snapshot has ended");
		return;
	}
	snapshot->files = isolating->restored;
	isolating->restored = NULL;
	make_files(isolating, snapshot->files);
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

/* The fork's folder can be removed only once the tracker or the store has done with it. */
static void
abort_isolating(struct task *task, enum error_code code, const char *message)
{
	struct isolating *isolating = CONTAINER_OF(task, struct isolating, task);

	request_fail(isolating->request, code, "%s", message);
	isolating->request = NULL;
}

static void
interrupt_isolating(struct task *task)
{
	abort_isolating(task, ERROR_INTERRUPTED, "interrupted");
	lifecycle_end_task(CONTAINER_OF(task, struct isolating, task)->parent);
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

static void
name_place(struct fork_place *place, const struct local_session *parent)
{
	launch_copy(&place->launch, &parent->base.options.launch);
	launch_isolate(&place->launch);
	place->launch.folder = home_session_folder();
	place->folder = folder_new_shared(xstrdup(place->launch.folder));
	if (parent->workspace)
		place->workspace = folder_new_workspace(place->folder, NULL);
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
	    snapshots_find(parent, request_string(request, "snapshot"));

	*isolating =
	    (struct isolating){{.abort = abort_isolating, .interrupt = interrupt_isolating},
	                       parent,
	                       .request = request};
	name_place(&isolating->place, parent);
	if (snapshot && snapshot->checkpoint && !snapshot->files)
		restore_files(isolating, snapshot);
	else
		make_files(isolating, snapshot ? snapshot->files : NULL);
	return &isolating->task;
}
