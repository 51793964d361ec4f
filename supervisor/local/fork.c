#include "supervisor/local/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/mount_calls.h"
#include "common/namespace.h"
#include "common/own_files.h"
#include "common/tree_copy.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/base/store.h"
#include "supervisor/config/settings.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/local/copying.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/open.h"
#include "supervisor/local/response.h"
#include "supervisor/local/session.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/storing.h"
#include "supervisor/sandbox/folder.h"
#include "supervisor/session/options.h"
#include "supervisor/session/registry.h"

struct forking {
	struct task task;              /* while the files are being copied */
	struct forked_job *forked_job; /* NULL while the store is restoring the files */
	bool has_files;
	bool moves; /* the fork moves to a copy of the workspace */
	struct local_session *parent;
	struct request *request; /* NULL once the task has been aborted */
	struct fork_place place;
};

void
fork_place_free(struct fork_place *place)
{
	if (place->folder)
		folder_leave(place->folder, place->workspace, NULL, NULL);
	launch_free(&place->launch);
}

static void
destroy(struct forking *forking)
{
	fork_place_free(&forking->place);
	free(forking);
}

static void
on_failed(struct copying *copying, enum error_code code, const char *message)
{
	copying_fail_request(copying, code, message);
	destroy(copying->context);
}

bool
fork_may_begin(struct request *request)
{
	const struct connection *client = request->connection;
	const char *name = request_string(request, "name");

	/*
	 * An unnamed fork would have ended with its connection. In a durable supervisor, a named
	 * fork could come after the next supervisor has asked what there is to adopt.
	 */
	if ((client->gone && !name) || (client->input_ended && settings.is_durable)) {
		request_fail(request, ERROR_ABORTED, "the client has gone");
		return false;
	}
	return registry_has_room(request, name, true);
}

void
fork_leave_lineage(struct local_session *session)
{
	struct local_session *fork;

	if (session->lineage.parent)
		LIST_REMOVE(session, lineage.entry);
	LIST_FOREACH (fork, &session->lineage.forks, lineage.entry)
		fork->lineage.parent = NULL;
	session->lineage.parent = NULL;
	LIST_INIT(&session->lineage.forks);
}

void
fork_finish(struct copying *copying, struct worker *copy, struct fork_place *place)
{
	struct local_session *parent = copying->session;
	struct request *request = copying->request;

	if (!fork_may_begin(request)) {
		copying_discard(parent, copy);
		return;
	}

	struct local_session *child = local_session_fork(parent, request);
	struct buf *out = response_begin(request);

	child->plan = plan_retain(worker_plan(copy) ?: parent->plan);
	child->folder = place->folder;
	child->workspace = place->workspace;
	launch_free(&child->base.options.launch);
	child->base.options.launch = place->launch;
	*place = (struct fork_place){0};
	if (request_flag(request, "isolate")) {
		child->lineage = (struct lineage){.is_isolated_fork = true, .parent = parent};
		LIST_INSERT_HEAD(&parent->lineage.forks, child, lineage.entry);
	}
	lifecycle_begin(child, copy);
	open_put_session(out, child, "new");
	response_put_guards(out, &copying->answer);
	response_end(request);
}

static void
on_made(struct copying *copying, struct worker *copy)
{
	struct forking *forking = copying->context;

	if (!forking->place.workspace && json_bool(request_field(copying->request, "files"), true))
		answer_add_guard(
		    &copying->answer, "files",
		    "the fork shares the host workspace with its parent, and has no copy of "
		    "the files; `isolate` (--isolate) gives it one");
	fork_finish(copying, copy, &forking->place);
	destroy(forking);
}

uint32_t
fork_flags(const struct request *request)
{
	return JOB_BESIDE | (request_flag(request, "reseed") ? JOB_RESEED : 0);
}

struct worker *
fork_source(struct local_session *parent, struct request *request)
{
	if (request_string(request, "snapshot")) {
		const struct snapshot *snapshot = snapshots_named(parent, request);

		return snapshot ? snapshot->worker : NULL;
	}
	if (!parent->worker)
		request_fail(request, ERROR_KERNEL_DIED, "the kernel died before it was copied");
	return parent->worker;
}

/* Takes over `mount`. */
static struct task *
copy_kernel(struct forking *forking, int mount)
{
	struct local_session *parent = forking->parent;
	struct worker *source = fork_source(parent, forking->request);

	if (!source) {
		fd_close(&mount);
		destroy(forking);
		return NULL;
	}
	bool moves = forking->moves;
	char *from = moves ? launch_path(&parent->base.options.launch, FOLDER_WORKSPACE) : NULL;
	char *to = moves ? launch_path(&forking->place.launch, FOLDER_WORKSPACE) : NULL;
	struct task *task = copying_start(
	    &(struct copying){.session = parent,
	                      .request = forking->request,
	                      .context = forking,
	                      .made = on_made,
	                      .failed = on_failed},
	    source,
	    &(struct copy_options){fork_flags(forking->request), true, from, to, mount, NULL});

	free(from);
	free(to);
	return task;
}

/* Runs in the forked job, which has its own user namespace by now. */
static int
detach_folder(const char *path)
{
	struct mount_attr plain = {.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
	int tree = unshare(CLONE_NEWNS) == 0
	               ? sys_open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)
	               : -1;

	if (tree >= 0 && sys_mount_setattr(tree, "", AT_EMPTY_PATH, &plain) < 0)
		fd_close(&tree);
	return tree;
}

/* The job has none of the supervisor's descriptors, but may open them again. */
static bool
reach_files(const struct folder *shared, struct buf *why)
{
	char path[64];

	if (folder_mounts(shared) < 0) {
		(void)own_files();
		return true;
	}
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getppid(), folder_mounts(shared));
	return namespace_enter_mounts(open(path, O_RDONLY | O_CLOEXEC)) ||
	       fail(why, "cannot reach an isolated fork's files: %m");
}

static void
copy_files(void *context, struct forked_job_result *result)
{
	const struct forking *forking = context;
	const char *path = forking->place.workspace->path;

	if (!reach_files(forking->place.folder, &result->text) ||
	    (!forking->has_files &&
	     !tree_copy(forking->parent->workspace->path, path, &result->text)))
		result->code = ERROR_STORAGE_FAILED;
	else if (forking->place.launch.isolation == ISOLATION_NAMESPACES &&
	         (result->fd = detach_folder(path)) < 0 &&
	         !fail(&result->text, "cannot make a mount of the fork's workspace: %m"))
		result->code = ERROR_SANDBOX_FAILED;
}

static void
on_files_copied(void *context, struct forked_job_result *result)
{
	struct forking *forking = context;
	struct local_session *parent = forking->parent;
	bool is_awaited = forking->request;
	struct task *next = NULL;

	if (is_awaited && !result->code) {
		next = copy_kernel(forking, result->fd);
		result->fd = -1;
	} else {
		if (is_awaited)
			request_fail(forking->request, result->code, "%s",
			             buf_string(&result->text));
		destroy(forking);
	}
	if (is_awaited)
		lifecycle_next_task(parent, next);
}

static void
on_files_restored(void *context, const struct json *reply)
{
	struct forking *forking = context;
	bool is_awaited = forking->request;
	struct local_session *parent = forking->parent;

	if (is_awaited && !storing_failed(forking->request, reply)) {
		forking->has_files = true;
		forking->forked_job = forked_job_start(copy_files, on_files_copied, forking);
		return;
	}
	destroy(forking);
	if (is_awaited)
		lifecycle_end_task(parent);
}

/* The fork's files come from the snapshot's checkpoint, if any, and otherwise from the parent. */
static void
fetch_files(struct forking *forking)
{
	struct local_session *parent = forking->parent;
	const char *checkpoint = request_string(forking->request, "snapshot")
	                             ? snapshots_named(parent, forking->request)->checkpoint
	                             : NULL;
	struct buf call;

	if (!checkpoint) {
		forking->forked_job = forked_job_start(copy_files, on_files_copied, forking);
		return;
	}
	store_begin(&call, "restore", parent->base.name);
	json_put_string(&call, "checkpoint", checkpoint);
	storing_put_folder(&call, &forking->place.launch, &parent->base.options.access);
	store_call(parent->base.name, &call, on_files_restored, forking);
}

static void
abort_forking(struct task *task, enum error_code code, const char *message)
{
	struct forking *forking = CONTAINER_OF(task, struct forking, task);

	request_fail(forking->request, code, "%s", message);
	forking->request = NULL;
	if (forking->forked_job)
		forked_job_cancel(forking->forked_job);
}

static bool
may_have_own_files(const struct local_session *parent, struct worker *source,
                   struct request *request)
{
	if (parent->base.options.launch.isolation == ISOLATION_LANDLOCK)
		request_fail(
		    request, ERROR_UNSUPPORTED,
		    "under Landlock a fork cannot have its own workspace; \"files\": false "
		    "shares its parent's");
	else if (worker_depth(source) >= MAX_FORK_DEPTH)
		request_fail(
		    request, ERROR_LIMIT,
		    "forks with their own files go %d deep; \"files\": false has no such limit",
		    MAX_FORK_DEPTH);
	else
		return true;
	return false;
}

struct task *
fork_start(struct local_session *parent, struct request *request)
{
	struct folder *workspace = parent->workspace;
	bool own_files = workspace && json_bool(request_field(request, "files"), true);
	struct worker *source = fork_source(parent, request);

	if (!source || !fork_may_begin(request) ||
	    (own_files && !may_have_own_files(parent, source, request)))
		return NULL;
	struct forking *forking = xcalloc(1, sizeof(*forking));

	*forking =
	    (struct forking){.task.abort = abort_forking, .parent = parent, .request = request};
	forking->place.folder = folder_use(parent->folder);
	forking->place.workspace = own_files
	                               ? folder_new_workspace(forking->place.folder, workspace)
	                               : folder_use(workspace);
	launch_copy(&forking->place.launch, &parent->base.options.launch);
	forking->place.launch.folder = xstrdup(forking->place.folder->path);
	forking->place.launch.managed = workspace ? xstrdup(forking->place.workspace->name) : NULL;
	/*
	 * A removed workspace cannot be mounted over, so the fork moves only at its next restart.
	 */
	forking->moves = own_files && !lost_folders_include_workspace(parent, source);
	if (!forking->moves)
		return copy_kernel(forking, -1);
	fetch_files(forking);
	return &forking->task;
}
