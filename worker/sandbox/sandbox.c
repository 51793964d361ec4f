#include "worker/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "protocol/link.h"
#include "worker/sandbox/inherited.h"
#include "worker/sandbox/landlock.h"
#include "worker/sandbox/mounts.h"
#include "worker/sandbox/namespaces.h"
#include "worker/sandbox/privileges.h"

static bool
make_folder(char *path, struct buf *why)
{
	bool ok = file_make_folders(path, 0700) ||
	          fail(why, "cannot make the session's folder %s: %m", path);

	free(path);
	return ok;
}

static bool
make_folders(const struct launch *launch, struct buf *why)
{
	return make_folder(xstrdup(launch->folder), why) &&
	       (launch->workspace ||
	        make_folder(launch_host_path(launch, FOLDER_WORKSPACE), why)) &&
	       (launch->isolation == ISOLATION_NONE ||
	        make_folder(launch_host_path(launch, FOLDER_HOME), why)) &&
	       (launch->isolation != ISOLATION_LANDLOCK ||
	        make_folder(launch_host_path(launch, FOLDER_TMP), why));
}

/* Frees `path`. */
static bool
enter(char *path, struct buf *why)
{
	bool ok = chdir(path) == 0 || fail(why, "cannot enter the workspace %s: %m", path);

	free(path);
	return ok;
}

/* So that the supervisor can tell when the folder is replaced, and need not look it up itself. */
static bool
send_workspace(int link, struct buf *why)
{
	struct link_message message = {.type = LINK_WORKSPACE};
	struct fd_parcel parcel = {{open(".", O_PATH | O_CLOEXEC)}, 1};
	struct stat status;
	bool ok = parcel.fds[0] >= 0 && fstat(parcel.fds[0], &status) == 0;

	if (ok)
		message.workspace = (struct link_workspace){status.st_dev, status.st_ino};
	ok =
	    (ok && fd_send(link, &message, sizeof(message), &parcel) >= 0) ||
	    fail(why,
	         "cannot pass the workspace to the supervisor: %m" SEE_RUNBOOK("out-of-resources"));
	fd_parcel_close(&parcel);
	return ok;
}

/*
 * Waits until the documents are there: see protocol/documents.h. *mount is -1 if they were written
 * out. Any message on the link ends the wait.
 */
static enum error_code
await_documents(int socket, int link, int *mount, struct buf *why)
{
	struct pollfd polled[] = {{socket, POLLIN, 0}, {link, POLLIN, 0}};
	struct fd_parcel parcel = {0};
	char message[2 * KIB];
	ssize_t got = 0;

	/* A program that has ended may still have sent its error. */
	if ((fd_send(socket, "", 1, NULL) == 1 || errno == EPIPE) &&
	    TEMP_FAILURE_RETRY(poll(polled, COUNT_OF(polled), -1)) > 0 && polled[0].revents)
		got = fd_receive(socket, message, sizeof(message), &parcel);
	fd_close(&socket);
	if (got <= 0) {
		fail(why, "the program that serves the documents gave no answer");
		return ERROR_SANDBOX_FAILED;
	}
	*mount = parcel.count > 0 ? parcel.fds[0] : -1;
	buf_add(why, message + 1, got - 1);
	return (unsigned char)message[0];
}

/* In a user namespace RLIMIT_NPROC counts only the session's tasks. Root is left to the keeper. */
static bool
limit_tasks(uint64_t most, struct buf *why)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NPROC, &limit) == 0) {
		limit.rlim_cur = MIN(limit.rlim_cur, most);
		limit.rlim_max = MIN(limit.rlim_max, most);
		if (setrlimit(RLIMIT_NPROC, &limit) == 0)
			return true;
	}
	return fail(why, "cannot limit the number of processes: %m");
}

/* The inherited /dev/null is on the host's own mount, where its owner could change its mode. */
static bool
reopen_stdin(struct buf *why)
{
	int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	bool ok =
	    (null >= 0 && dup2(null, STDIN_FILENO) >= 0) || fail(why, "cannot open /dev/null: %m");

	fd_close(&null);
	return ok;
}

static bool
confine_by_namespaces(const struct launch *launch, const struct view *view, struct buf *why)
{
	bool as_root = geteuid() == 0;

	if (!namespaces_enter(launch->network, why))
		return false;
	/*
	 * The parent only exits, so the child can keep the parent's memory and stack. That saves
	 * copying a large interpreter's page tables once more.
	 */
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (child > 0)
		_exit(0);
	/* NOLINTBEGIN(clang-analyzer-unix.Vfork) */
	if (child < 0 || setsid() < 0)
		return fail(why, "cannot start the sandbox's first process: %m");
	return mounts_build(launch, view, as_root, why) && reopen_stdin(why) &&
	       inherited_reopen(why) && limit_tasks(launch->max_tasks, why) &&
	       privileges_drop(why) && (!launch->network || landlock_scope_sockets(why));
	/* NOLINTEND(clang-analyzer-unix.Vfork) */
}

static enum error_code
confine(const struct launch *launch, struct policy *policy, const struct strlist *needed,
        int documents, struct buf *why)
{
	enum error_code code = ERROR_SANDBOX_FAILED;
	struct view view;

	if (view_compose(launch, policy, needed, documents, &view, why)) {
		if (launch->isolation == ISOLATION_NAMESPACES)
			code = confine_by_namespaces(launch, &view, why) ? ERROR_NONE : code;
		else if (privileges_drop(why))
			code = landlock_confine(&view, why);
	}
	view_free(&view);
	if (!code && !privileges_filter(&policy->filter, why))
		code = ERROR_SANDBOX_FAILED;
	return code;
}

enum error_code
sandbox_enter(const struct launch *launch, struct policy *policy, const struct strlist *needed,
              int link, int documents_socket, struct buf *why)
{
	enum error_code code;
	int documents = -1;

	if (!make_folders(launch, why))
		return ERROR_STORAGE_FAILED;
	if (launch->has_documents &&
	    (code = await_documents(documents_socket, link, &documents, why)))
		return code;
	if (!enter(launch_host_path(launch, FOLDER_WORKSPACE), why))
		return ERROR_NOT_FOUND;
	if (launch->workspace && launch->sends_workspace && !send_workspace(link, why))
		return ERROR_LIMIT;
	if (launch->isolation == ISOLATION_NONE)
		return ERROR_NONE;
	if ((code = confine(launch, policy, needed, documents, why)))
		return code;
	return enter(launch_path(launch, FOLDER_WORKSPACE), why) ? ERROR_NONE
	                                                         : ERROR_SANDBOX_FAILED;
}

/* Under namespaces the keeper is PID 1, which ignores its own namespace's signals. */
bool
sandbox_protect_keeper(enum isolation isolation, struct buf *why)
{
	return isolation != ISOLATION_LANDLOCK || landlock_scope_signals(why);
}
