#include "worker/exits.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/macros.h"
#include "worker/jobs.h"

#define MAX_WATCHED 256
#define MAX_NAMED 8
#define UNKNOWN_CODE 255 /* as in Python's multiprocessing and asyncio */
#define REAPING_MS 1000

/* struct pidfd_info, PIDFD_GET_INFO and PIDFD_INFO_EXIT, which older headers lack. */
struct pidfd_report {
	uint64_t mask;
	uint32_t others[13];
	int32_t status;
};

#define GET_REPORT _IOWR(0xff, 11, struct pidfd_report)
#define HAS_STATUS 8

/* A slot is free if its pid is 0. Bash's signal handler may read a slot, so slots never move. */
static struct watch {
	pid_t pid;
	int fd; /* -1 once there is no more to learn */
	uint64_t start_time;
	ino_t inode;
	int status;        /* -1 if it is not known */
	bool is_inherited; /* if false, wait(2) still gives the status */
} watches[MAX_WATCHED];
static size_t used;

static pid_t unknown[MAX_NAMED];
static size_t unknown_count;

#define WATCHES_FOREACH(item)                                                                      \
	for (struct watch * (item) = watches; (item) < watches + used; (item)++)

static struct watch *
find(pid_t pid)
{
	WATCHES_FOREACH (watch)
		if (watch->pid == pid)
			return watch;
	return NULL;
}

/* A cell may have closed the pidfd, and reused its number. */
static bool
is_open(struct watch *watch)
{
	struct stat status;

	if (watch->fd >= 0 && (fstat(watch->fd, &status) < 0 || status.st_ino != watch->inode))
		watch->fd = -1;
	return watch->fd >= 0;
}

static void
drop(struct watch *watch)
{
	if (is_open(watch))
		fd_close(&watch->fd);
	watch->pid = 0;
}

/* False until the process has been reaped, which is when Linux records its status. */
static bool
update(struct watch *watch)
{
	struct pidfd_report report = {.mask = HAS_STATUS};

	if (!is_open(watch))
		return true;
	/* The ioctl can fail while the process is being reaped. */
	int result = ioctl(watch->fd, GET_REPORT, &report);

	if (result < 0)
		result = ioctl(watch->fd, GET_REPORT, &report);
	if (result == 0 && !(report.mask & HAS_STATUS))
		return false;
	if (result == 0)
		watch->status = report.status;
	fd_close(&watch->fd);
	return true;
}

static struct watch *
find_room(void)
{
	struct watch *room = find(0);

	if (room)
		return room;
	if (used < COUNT_OF(watches))
		return &watches[used++];
	/* Reuse a slot whose status was never taken. */
	WATCHES_FOREACH (watch)
		if (watch->fd < 0)
			return watch;
	return NULL;
}

void
exits_watch(const struct process *process)
{
	struct watch *watch = find(process->pid);
	struct stat status;

	if (watch && watch->start_time == process->start_time)
		return;
	if (watch)
		drop(watch);
	int fd = (int)syscall(SYS_pidfd_open, process->pid, 0);
	int high = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, jobs_channel());

	fd_close(&fd);
	if (high < 0 || fstat(high, &status) < 0 || !(watch = find_room())) {
		fd_close(&high);
		return;
	}
	*watch =
	    (struct watch){process->pid, high, process->start_time, status.st_ino, .status = -1};
	/* This closes the pidfd at once if Linux lacks PIDFD_GET_INFO. */
	(void)update(watch);
}

void
exits_begin_copy(bool is_takeover)
{
	WATCHES_FOREACH (watch) {
		watch->is_inherited = true;
		if (!is_takeover)
			drop(watch);
	}
}

static int
status_of(struct watch *watch)
{
	if (!watch)
		return -1;
	/* A keeper reaps at once, and the pidfd then hangs up. */
	if (!update(watch) &&
	    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = watch->fd}, 1, REAPING_MS)) >= 0)
		(void)update(watch);
	return watch->status;
}

bool
exits_has_succeeded(pid_t pid)
{
	return status_of(find(pid)) == 0;
}

int
exits_take(pid_t pid)
{
	struct watch *watch = find(pid);
	int status = status_of(watch);

	if (watch)
		drop(watch);
	if (status >= 0)
		return status;
	if (unknown_count++ < COUNT_OF(unknown))
		unknown[unknown_count - 1] = pid;
	return W_EXITCODE(UNKNOWN_CODE, 0);
}

void
exits_end_cell(struct buf *warning)
{
	WATCHES_FOREACH (watch)
		if (update(watch) && !watch->is_inherited)
			drop(watch);
	if (unknown_count == 0)
		return;
	buf_printf(warning, "the exit status of pid ");
	for (size_t i = 0; i < MIN(unknown_count, COUNT_OF(unknown)); i++)
		buf_printf(warning, "%s%d", i > 0 ? ", " : "", unknown[i]);
	buf_printf(warning,
	           "%s is unknown, because an earlier kernel was the parent; %d stands for it, so "
	           "judge by the process's results",
	           unknown_count > COUNT_OF(unknown) ? ", ..." : "", UNKNOWN_CODE);
	unknown_count = 0;
}
