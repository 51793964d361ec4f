#include "supervisor/local/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "common/alloc.h"
#include "common/mount_calls.h"
#include "common/own_files.h"
#include "common/tree_copy.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/local/copying.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/response.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/storing.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/open.h"

struct forking {
	struct task task;              /* while the files are being copied */
	struct forked_job *forked_job; /* NULL while the store has them */
	bool has_files;
	bool moves; /* to a copy of the workspace */
	struct session *parent;
	struct request *request;        /* NULL once it has been aborted */
	struct session_options options; /* the child's */
};

static void
destroy(struct forking *forking)
{
	struct session_options *options = &forking->options;

	folder_leave(options->folder, options->workspace, NULL, NULL);
	session_options_free(options);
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
	const struct connection *asker = request->connection;
	const char *name = request_string(request, "name");

	/*
	 * An unnamed one would have ended with its connection. In a durable supervisor, a named one
	 * could come after the next supervisor has asked what there is to adopt.
	 */
	if ((asker->gone && !name) || (asker->input_ended && settings.is_durable)) {
		request_fail(request, ERROR_ABORTED, "the client has gone");
		return false;
	}
	return open_has_room(request, name, true);
}

static void
on_made(struct copying *copying, struct worker *copy)
{
	struct forking *forking = copying->context;
	struct request *request = copying->request;
	const char *name = request_string(request, "name");

	if (!fork_may_begin(request)) {
		copying_discard(copying->session, copy);
		destroy(forking);
		return;
	}
	struct session *child = session_create(name, &forking->options);
	struct buf *out = response_begin(request);

	lifecycle_begin(child, name ? NULL : request->connection, copy);
	session_inherit(child, copying->session);
	attachments_note(child, request->connection);
	open_put_session(out, child, "new");
	response_put_guards(out, &copying->said);
	response_end(request);
	free(forking);
}

/* If there is none, it answers the request. */
static struct worker *
source_of(struct session *parent, struct request *request)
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
	struct session *parent = forking->parent;
	struct worker *source = source_of(parent, forking->request);

	if (!source) {
		fd_close(&mount);
		destroy(forking);
		return NULL;
	}
	bool moves = forking->moves;
	uint32_t reseed = request_flag(forking->request, "reseed") ? JOB_RESEED : 0;
	char *from = moves ? launch_path(&parent->options.launch, FOLDER_WORKSPACE) : NULL;
	char *to = moves ? launch_path(&forking->options.launch, FOLDER_WORKSPACE) : NULL;
	struct task *task = copying_start(
	    &(struct copying){.session = parent,
	                      .request = forking->request,
	                      .context = forking,
	                      .made = on_made,
	                      .failed = on_failed},
	    source, &(struct copy_wishes){JOB_BESIDE | reseed, true, from, to, mount});

	free(from);
	free(to);
	return task;
}

/* In the forked job, which has a user namespace of its own by now. */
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

static void
copy_files(void *context, struct forked_job_result *result)
{
	const struct forking *forking = context;
	const char *path = forking->options.workspace->path;

	own_files();
	if (!forking->has_files &&
	    !tree_copy(forking->parent->options.workspace->path, path, &result->text))
		result->code = ERROR_STORAGE_FAILED;
	else if (forking->options.launch.isolation == ISOLATION_NAMESPACES &&
	         (result->fd = detach_folder(path)) < 0 &&
	         !fail(&result->text, "cannot make a mount of the fork's workspace: %m"))
		result->code = ERROR_SANDBOX_FAILED;
}

static void
on_files_copied(void *context, struct forked_job_result *result)
{
	struct forking *forking = context;
	struct session *parent = forking->parent;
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
	struct session *parent = forking->parent;

	if (is_awaited && !storing_failed(forking->request, reply)) {
		forking->has_files = true;
		forking->forked_job = forked_job_start(copy_files, on_files_copied, forking);
		return;
	}
	destroy(forking);
	if (is_awaited)
		lifecycle_end_task(parent);
}

/* A snapshot that was taken with its files gives the fork those. */
static void
fetch_files(struct forking *forking)
{
	struct session *parent = forking->parent;
	const char *checkpoint = request_string(forking->request, "snapshot")
	                             ? snapshots_named(parent, forking->request)->checkpoint
	                             : NULL;
	struct buf call;

	if (!checkpoint) {
		forking->forked_job = forked_job_start(copy_files, on_files_copied, forking);
		return;
	}
	store_begin(&call, "restore", parent->name);
	json_put_string(&call, "checkpoint", checkpoint);
	storing_put_folder(&call, &forking->options.launch);
	store_call(parent->name, &call, on_files_restored, forking);
}

static void
abort_forking(struct task *task, enum error_code verdict, const char *message)
{
	struct forking *forking = CONTAINER_OF(task, struct forking, task);

	request_fail(forking->request, verdict, "%s", message);
	forking->request = NULL;
	if (forking->forked_job)
		forked_job_cancel(forking->forked_job);
}

static bool
may_have_own_files(const struct session *parent, struct worker *source, struct request *request)
{
	if (parent->options.launch.isolation == ISOLATION_LANDLOCK)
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
fork_start(struct session *parent, struct request *request)
{
	struct folder *workspace = parent->options.workspace;
	bool own_files = workspace && json_bool(request_field(request, "files"), true);
	struct worker *source = source_of(parent, request);

	if (!source || !fork_may_begin(request) ||
	    (own_files && !may_have_own_files(parent, source, request)))
		return NULL;
	struct forking *forking = xcalloc(1, sizeof(*forking));
	struct session_options *options = &forking->options;

	*forking =
	    (struct forking){.task.abort = abort_forking, .parent = parent, .request = request};
	session_options_copy(options, &parent->options);
	options->folder = folder_use(parent->options.folder);
	options->workspace =
	    own_files ? folder_new_workspace(options->folder, workspace) : folder_use(workspace);
	options->launch.folder = xstrdup(options->folder->path);
	options->launch.managed = workspace ? xstrdup(options->workspace->name) : NULL;
	/* Nothing can be mounted on a removed workspace. The fork gets its own at a restart. */
	forking->moves = own_files && !lost_folders_has_workspace(parent, source);
	if (!forking->moves)
		return copy_kernel(forking, -1);
	fetch_files(forking);
	return &forking->task;
}
