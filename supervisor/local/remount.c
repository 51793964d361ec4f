#include "supervisor/local/remount.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/mount_calls.h"
#include "common/namespace.h"
#include "common/path.h"
#include "protocol/secrets.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/plan/stamps.h"

struct remount {
	struct task task;              /* for a cell */
	struct local_session *session; /* NULL once it no longer waits */
	pid_t kernel;
	struct forked_job *job;
	remount_callback *done;
	void *context;
};

bool
remount_is_needed(const struct local_session *session)
{
	const struct plan *plan = worker_sandbox_plan(session->worker);

	return stamps_check(session->mount_stamps.len > 0 ? &session->mount_stamps
	                                                  : &plan->mount_stamps) != FRESH;
}

void
remount_reset(struct local_session *session)
{
	buf_free(&session->mount_stamps);
}

/* With an empty `source`, mounts the target on itself, together with the mounts in it. */
static bool
mount_over(int target, const char *source, bool is_read_only)
{
	struct mount_attr attributes = {.attr_set = is_read_only ? MOUNT_ATTR_RDONLY : 0};
	int tree = sys_open_tree(
	    target, source, AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	bool ok = tree >= 0 && sys_mount_setattr(tree, "", AT_EMPTY_PATH, &attributes) == 0 &&
	          sys_move_mount(tree, "", target, "",
	                         MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;

	fd_close(&tree);
	return ok;
}

/*
 * Mounts a path as `kind` says, unless it is missing or is a mount already. Cells can change the
 * path meanwhile, so it is opened once, and through no link.
 */
static bool
restore_path(const char *path, enum view_kind kind, struct buf *why)
{
	int target = view_open(path);
	bool hides = view_hides(&(struct view_entry){.kind = kind});
	struct statx status;

	if (target < 0 &&
	    (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES))
		return true;
	bool ok = target >= 0 && statx(target, "", AT_EMPTY_PATH, STATX_TYPE, &status) == 0;

	if (ok && !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
	    !(kind == VIEW_SECRET && is_environment(path)))
		ok = mount_over(target, hides ? view_cover(kind, status.stx_mode) : "",
		                kind != VIEW_WRITABLE);
	if (!ok)
		fail(why, "%s: %m", path);
	fd_close(&target);
	return ok;
}

/* Hides what has replaced the link. A link that the sandbox never held in place may stay a link. */
static bool
restore_secret_link(const struct view *view, const char *path, struct buf *why)
{
	const struct view_entry *entry = view_find(view, path);
	struct stat status;

	if (!entry || lstat(path, &status) < 0 ||
	    (S_ISLNK(status.st_mode) && strcmp(entry->path, path) != 0))
		return true;
	return restore_path(path, VIEW_SECRET, why);
}

static bool
restore_entry(const struct view_entry *entry, struct buf *why)
{
	const struct view_entry *above = entry->within;

	if (!view_restricts(entry) &&
	    !(entry->kind == VIEW_WRITABLE && above && view_restricts(above)))
		return true;
	char *path = xstrdup(entry->path);
	bool ok = restore_path(path, entry->kind, why);

	while (ok && view_pins_parents(entry)) {
		replace_string(&path, path_parent(path));
		if (strcmp(path, above->path) == 0)
			break;
		ok = restore_path(path, VIEW_WRITABLE, why);
	}
	free(path);
	return ok;
}

static bool
restore_cover(const char *path, struct buf *why)
{
	char *cover = xasprintf("/.cellar/%s", basename(path));
	int target = view_open(path);
	struct statx status;
	bool ok = target < 0 ? errno == ENOENT
	                     : statx(target, "", AT_EMPTY_PATH, STATX_TYPE, &status) == 0 &&
	                           ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) ||
	                            mount_over(target, cover, true));

	if (!ok)
		fail(why, "%s: %m", path);
	fd_close(&target);
	free(cover);
	return ok;
}

/* Inner paths come first, so that a writable folder stays so inside a read-only folder. */
static bool
restore_plan(const struct plan *plan, struct buf *why)
{
	bool ok = true;

	for (size_t i = 0; ok && i < plan->secret_links.count; i++)
		ok = restore_secret_link(&plan->view, plan->secret_links.items[i], why);
	for (size_t i = 0; ok && i < plan->covered.count; i++)
		ok = restore_cover(plan->covered.items[i], why);
	for (size_t i = plan->view.count; ok && i-- > 0;)
		ok = restore_entry(&plan->view.entries[i], why);
	return ok;
}

/* Gives new stamps. Those come first, so that a change during the job is seen next time. */
static void
restore_mounts(void *context, struct forked_job_result *result)
{
	const struct worker *worker = ((struct remount *)context)->session->worker;
	struct plan *plan = worker_sandbox_plan(worker);
	char *path = xasprintf("/proc/%d/ns/mnt", worker_pid(worker));
	int mounts = open(path, O_RDONLY | O_CLOEXEC);
	struct buf why = {0};

	/* The kernel has died, which the session is about to learn. */
	if (mounts < 0 && (errno == ENOENT || errno == ESRCH)) {
		free(path);
		return;
	}
	bool ok = mounts >= 0 || fail(&why, "%s: %m", path);

	view_simplify(&plan->view);
	plan_stamp_mounts(plan, &result->text);
	ok = ok && (namespace_enter_mounts(mounts) || fail(&why, "cannot enter the sandbox: %m")) &&
	     restore_plan(plan, &why);
	if (!ok) {
		buf_free(&result->text);
		result->text = why;
		result->code = ERROR_SANDBOX_FAILED;
	}
	fd_close(&mounts);
	free(path);
}

static void
on_restored(void *context, struct forked_job_result *result)
{
	struct remount remount = *(struct remount *)context;
	struct local_session *session = remount.session;
	char *failure = NULL;

	free(context);
	if (!session)
		return;
	remount_reset(session);
	if (result->code)
		failure = xasprintf("%s did not run, since a hidden or read-only file has "
		                    "changed on the host and cannot be restricted again (%s); "
		                    "try again, or restart the session",
		                    remount.task.abort ? "the cell" : "the process",
		                    buf_string(&result->text));
	else if (session->worker && worker_pid(session->worker) == remount.kernel)
		buf_add(&session->mount_stamps, result->text.data, result->text.len);
	remount.done(remount.context, result->code, failure);
	free(failure);
}

struct remount *
remount_begin(struct local_session *session, remount_callback *done, void *context)
{
	struct remount *remount = xcalloc(1, sizeof(*remount));

	*remount = (struct remount){.session = session,
	                            .kernel = worker_pid(session->worker),
	                            .done = done,
	                            .context = context};
	remount->job = forked_job_start(restore_mounts, on_restored, remount);
	return remount;
}

void
remount_cancel(struct remount *remount)
{
	remount->session = NULL;
	forked_job_cancel(remount->job);
}

static void
end_task(void *session, enum error_code code, const char *message)
{
	if (code)
		queue_reject(session, QUEUE_CELLS, code, message);
	lifecycle_end_task(session);
}

static void
abort_task(struct task *task, enum error_code code UNUSED, const char *message UNUSED)
{
	remount_cancel(CONTAINER_OF(task, struct remount, task));
}

struct task *
remount_start(struct local_session *session)
{
	struct remount *remount = remount_begin(session, end_task, session);

	remount->task.abort = abort_task;
	return &remount->task;
}
