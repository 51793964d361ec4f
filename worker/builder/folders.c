#include "worker/builder/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"
#include "protocol/link.h"

static bool
make_folder(char *path, struct buf *why)
{
	bool ok = file_make_folders(path, 0700) ||
	          fail(why, "cannot make the session's folder %s: %m", path);

	free(path);
	return ok;
}

static bool
write_new_file(const char *home, const char *name, const char *text, struct buf *why)
{
	char *path = path_absolute(home, name);
	int fd = -1;
	bool ok = make_folder(path_parent(path), why) &&
	          (((fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0 &&
	            fd_write_all(fd, text, strlen(text))) ||
	           fail(why, "cannot write %s: %m", path));

	fd_close(&fd);
	free(path);
	return ok;
}

/* A home that exists already is its cells' own, and may hold any link. */
static bool
make_home(const struct setup *setup, struct buf *why)
{
	char *home = launch_host_path(&setup->launch, FOLDER_HOME);
	bool is_new = mkdir(home, 0700) == 0;
	bool ok =
	    is_new || errno == EEXIST || fail(why, "cannot make the session's folder %s: %m", home);

	for (size_t i = 0; ok && is_new && i + 1 < setup->files.count; i += 2)
		ok = write_new_file(home, setup->files.items[i], setup->files.items[i + 1], why);
	free(home);
	return ok;
}

static bool
make_folders(const struct setup *setup, struct buf *why)
{
	const struct launch *launch = &setup->launch;

	return make_folder(xstrdup(launch->folder), why) &&
	       (launch_host_workspace(launch) ||
	        make_folder(launch_host_path(launch, FOLDER_WORKSPACE), why)) &&
	       (launch->isolation == ISOLATION_NONE || make_home(setup, why)) &&
	       (launch->isolation != ISOLATION_LANDLOCK ||
	        make_folder(launch_host_path(launch, FOLDER_TMP), why));
}

/* So that the supervisor can tell when the folder is replaced, and need not look it up itself. */
static enum error_code
send_workspace(const char *workspace, int link, struct buf *why)
{
	struct link_message message = {.type = LINK_WORKSPACE};
	struct fd_parcel parcel = {{open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC)}, 1};
	enum error_code code = ERROR_NONE;
	struct stat status;

	if (parcel.fds[0] < 0 || fstat(parcel.fds[0], &status) < 0) {
		fail(why, "cannot enter the workspace %s: %m", workspace);
		code = ERROR_NOT_FOUND;
	} else {
		message.workspace = (struct link_workspace){status.st_dev, status.st_ino};
		if (!link_pass_parcel(link, &message, &parcel) &&
		    !fail(why, "cannot pass the workspace to the supervisor: %m" SEE_RUNBOOK(
		                   "out-of-resources")))
			code = ERROR_LIMIT;
	}
	fd_parcel_close(&parcel);
	return code;
}

/*
 * Waits until the documents are there: see protocol/documents.h. *mount is -1 if they were written
 * out. The end of the link ends the wait.
 */
static enum error_code
await_documents(int socket, int link, int *mount, struct buf *why)
{
	struct pollfd polled[] = {{socket, POLLIN, 0}, {link, POLLRDHUP, 0}};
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

static void
add_own(struct setup *setup, enum view_kind kind, const char *name)
{
	char *path = launch_path(&setup->launch, name);
	char *source = launch_host_path(&setup->launch, name);

	view_add(&setup->view, kind, path, source);
	free(path);
	free(source);
}

enum error_code
folders_prepare(struct setup *setup, int link, int documents_socket, int *documents,
                struct buf *why)
{
	const struct launch *launch = &setup->launch;
	enum error_code code;

	*documents = -1;
	if (!setup->is_fork && !make_folders(setup, why))
		return ERROR_STORAGE_FAILED;
	if (launch->has_documents && !setup->is_process &&
	    (code = await_documents(documents_socket, link, documents, why)))
		return code;
	if (!launch->workspace)
		add_own(setup, VIEW_WRITABLE, FOLDER_WORKSPACE);
	add_own(setup, VIEW_WRITABLE, FOLDER_HOME);
	if (launch->isolation == ISOLATION_LANDLOCK)
		add_own(setup, VIEW_WRITABLE, FOLDER_TMP);
	if (launch->has_documents && *documents < 0)
		add_own(setup, VIEW_READ_ONLY, FOLDER_DOCUMENTS);
	return launch_host_workspace(launch) ? send_workspace(launch->workspace, link, why)
	                                     : ERROR_NONE;
}
