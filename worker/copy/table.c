#include "worker/copy/table.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/file.h"
#include "worker/copy/files.h"
#include "worker/copy/locks.h"
#include "worker/copy/thread_state.h"
#include "worker/jobs.h"

/*
 * The holding thread shares the main thread's thread-local storage, so the two never run at once.
 */
#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

enum command {
	COMMAND_NONE,
	COMMAND_SPAWN,
	COMMAND_EXIT
};

enum {
	MAIL_OUT,
	MAIL_IN
};

static struct {
	int fd;
	ino_t inode;
} mailbox[2] = {{.fd = -1}, {.fd = -1}};

static bool is_held;
static atomic_int command;
static struct spawn pending;

/* The numbers of the parked copy's own descriptors, other than its parcel. */
static struct pages wanted;

/* That parcel in the held table, under numbers that the dead kernel was not using. */
static struct fd_parcel received;

bool
table_is_mailbox(int fd)
{
	struct stat status;

	/* A cell may have closed the mailbox, and reused its number. */
	for (size_t i = 0; i < COUNT_OF(mailbox); i++)
		if (fd == mailbox[i].fd && fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) &&
		    status.st_ino == mailbox[i].inode)
			return true;
	return false;
}

static bool
has_mailbox(void)
{
	return table_is_mailbox(mailbox[MAIL_OUT].fd) && table_is_mailbox(mailbox[MAIL_IN].fd);
}

void
table_forget(void)
{
	for (size_t i = 0; i < COUNT_OF(mailbox); i++)
		if (table_is_mailbox(mailbox[i].fd))
			fd_close(&mailbox[i].fd);
	is_held = false;
}

static bool
open_mailbox(void)
{
	struct stat status;
	int pair[2];

	table_forget();
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(mailbox); i++) {
		mailbox[i].fd = fcntl(pair[i], F_DUPFD_CLOEXEC, jobs_channel());
		mailbox[i].inode = fstat(pair[i], &status) == 0 ? status.st_ino : 0;
		fd_close(&pair[i]);
	}
	return has_mailbox();
}

static bool
is_worth_inheriting(const struct descriptor *descriptor)
{
	switch (descriptor->kind) {
	case KIND_FILE:
		/* A log may share its position with a child that writes to it too. */
		return (descriptor->file.is_locked && !(descriptor->flags & O_PATH)) ||
		       (files_can_overwrite(descriptor) &&
		        descriptor->file.offset == descriptor->status.st_size);
	case KIND_PIPE:
	case KIND_PAIR:
		descriptor = descriptor->original ?: descriptor;
		return !descriptor->peer && !descriptor->is_whole;
	case KIND_SOCKET:
	case KIND_OTHER:
		return true;
	default:
		return false;
	}
}

bool
table_prepare(void)
{
	bool is_needed = false;

	SURVEY_FOREACH (descriptor)
		is_needed |= is_worth_inheriting(descriptor);
	return is_needed && thread_state_is_supported() && spawn_can_unshare_table() &&
	       (has_mailbox() || open_mailbox());
}

static void
set_command(enum command next)
{
	command = next;
	(void)syscall(SYS_futex, &command, FUTEX_WAKE_PRIVATE, 1);
}

static void
await_command(bool is_given)
{
	for (int seen; ((seen = command) != COMMAND_NONE) != is_given;)
		(void)syscall(SYS_futex, &command, FUTEX_WAIT_PRIVATE, seen, NULL);
}

static bool
is_wanted(int fd)
{
	PAGES_FOREACH (const int, number, &wanted)
		if (*number == fd)
			return true;
	return false;
}

static bool
move_off_wanted(struct fd_parcel *parcel)
{
	for (size_t i = 0; i < parcel->count; i++) {
		while (is_wanted(parcel->fds[i])) {
			int next = fcntl(parcel->fds[i], F_DUPFD_CLOEXEC, parcel->fds[i]);

			if (next < 0)
				return false;
			fd_close(&parcel->fds[i]);
			parcel->fds[i] = next;
		}
	}
	return true;
}

static void
spawn_successor(void)
{
	struct spawn how = pending;
	char nothing;

	how.parcel = &received;
	received.count = 0;
	if (!has_mailbox() || fd_receive(mailbox[MAIL_IN].fd, &nothing, 1, &received) < 0 ||
	    received.count != pending.parcel->count || !move_off_wanted(&received))
		pending.parcel = NULL;
	else if (spawn_copy(&how))
		return;
	fd_parcel_close(&received);
}

static int
hold(void *unused UNUSED)
{
	for (await_command(true); command == COMMAND_SPAWN; await_command(true)) {
		spawn_successor();
		set_command(COMMAND_NONE);
	}
	/* Exiting would also close them, but only after the main thread had been told. */
	(void)close_range(0, ~0U, CLOSE_RANGE_UNSHARE);
	set_command(COMMAND_NONE);
	return 0;
}

bool
table_hold(void)
{
	alignas(16) static char stack[64 * KIB];

	command = COMMAND_NONE;
	/* If no thread can be made, the copy is still usable, but holds nothing. */
	is_held = clone(hold, stack + sizeof(stack), THREAD_FLAGS, NULL) > 0;
	return spawn_stop_sharing();
}

bool
table_is_held(void)
{
	return is_held;
}

void
table_release(void)
{
	if (is_held) {
		set_command(COMMAND_EXIT);
		await_command(false);
	}
	is_held = false;
}

static struct descriptor *
find_surveyed(int fd)
{
	SURVEY_FOREACH (descriptor)
		if (descriptor->fd == fd)
			return descriptor;
	return NULL;
}

/* Each message has descriptors and their numbers. Other kinds are recreated, so are not sent. */
static bool
send_descriptors(void)
{
	struct fd_parcel message = {0};

	PAGES_FOREACH (const int, fd, &wanted) {
		const struct descriptor *descriptor = find_surveyed(*fd);

		if (descriptor ? descriptor->kind == KIND_FILE || descriptor->kind == KIND_SHARED
		               : !table_is_mailbox(*fd))
			message.fds[message.count++] = *fd;
		if (message.count < FD_MAX_PASSED && (char *)(fd + 1) < wanted.data + wanted.len)
			continue;
		if (message.count > 0 && fd_send(mailbox[MAIL_OUT].fd, message.fds,
		                                 message.count * sizeof(int), &message) < 0)
			return false;
		message.count = 0;
	}
	return true;
}

static void
empty_mailbox(void)
{
	while (recv(mailbox[MAIL_IN].fd, &(char){0}, 1, 0) > 0)
		continue;
}

static bool
list_wanted(const struct fd_parcel *parcel)
{
	if (!pages_list_descriptors(&wanted))
		return false;
	int *all = (void *)wanted.data;
	size_t kept = 0;

	PAGES_FOREACH (const int, fd, &wanted)
		if (!fd_parcel_has(parcel, *fd))
			all[kept++] = *fd;
	wanted.len = kept * sizeof(*all);
	return true;
}

bool
table_spawn(const struct spawn *how)
{
	pending = *how;
	empty_mailbox();
	if (list_wanted(how->parcel) && fd_send(mailbox[MAIL_OUT].fd, "", 1, how->parcel) >= 0 &&
	    send_descriptors()) {
		set_command(COMMAND_SPAWN);
		await_command(false);
		if (pending.parcel)
			return true;
	}
	empty_mailbox();
	table_release();
	return false;
}

static bool
is_still_there(const struct descriptor *descriptor)
{
	const char *name = descriptor_name(descriptor);
	struct stat now;
	char link[64];

	if (fstat(descriptor->fd, &now) < 0 || !file_is_same(&now, &descriptor->status) ||
	    (descriptor->kind == KIND_FILE && now.st_nlink == 0 &&
	     descriptor->status.st_nlink > 0) ||
	    (fcntl(descriptor->fd, F_GETFL) ^ descriptor->flags) & (O_ACCMODE | O_PATH))
		return false;
	/* Anonymous inodes all share one inode number. */
	return descriptor->kind != KIND_OTHER || S_ISCHR(now.st_mode) ||
	       (readlink(FD_PATH(descriptor->fd), link, sizeof(link)) == (ssize_t)strlen(name) &&
	        memcmp(link, name, strlen(name)) == 0);
}

static bool
is_inherited(int fd)
{
	const struct descriptor *descriptor = find_surveyed(fd);

	return descriptor ? descriptor->is_inherited : table_is_mailbox(fd);
}

static bool
has_locks_of_process(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	SURVEY_FOREACH (descriptor)
		if (descriptor->is_inherited && file_is_same(&descriptor->status, &status))
			return locks_of_file(descriptor) & LOCK_OF_PROCESS;
	return false;
}

/*
 * Closes the dead kernel's descriptors, and occupies each wanted number so that no received
 * descriptor lands there.
 */
static bool
clear_numbers(void)
{
	static struct pages present;

	if (!pages_list_descriptors(&present))
		return false;
	PAGES_FOREACH (int, fd, &present)
		if (!is_wanted(*fd) && !fd_parcel_has(&received, *fd) &&
		    !(has_locks_of_process(*fd) && locks_retain(*fd)))
			fd_close(fd);
	PAGES_FOREACH (const int, fd, &wanted)
		if (!is_inherited(*fd) && dup3(mailbox[MAIL_OUT].fd, *fd, O_CLOEXEC) < 0)
			return false;
	return true;
}

static bool
receive_descriptors(void)
{
	int numbers[FD_MAX_PASSED];
	struct fd_parcel message;
	ssize_t len;

	while ((len = fd_receive(mailbox[MAIL_IN].fd, numbers, sizeof(numbers), &message)) > 0) {
		if (message.count != len / sizeof(int)) {
			errno = EMFILE;
			return false;
		}
		for (size_t i = 0; i < message.count; i++)
			if (!is_inherited(numbers[i]) &&
			    dup3(message.fds[i], numbers[i], O_CLOEXEC) < 0)
				return false;
		fd_parcel_close(&message);
	}
	return len < 0 && errno == EAGAIN;
}

bool
table_take_over(struct fd_parcel *parcel)
{
	*parcel = received;
	is_held = false;
	SURVEY_FOREACH (descriptor)
		descriptor->is_inherited =
		    is_worth_inheriting(descriptor) && is_still_there(descriptor);
	if (!clear_numbers() || !receive_descriptors())
		return false;
	SURVEY_FOREACH (descriptor)
		if (fcntl(descriptor->fd, F_SETFD, descriptor->fd_flags) < 0 ||
		    (descriptor->is_inherited &&
		     fcntl(descriptor->fd, F_SETFL, descriptor->flags) < 0))
			return false;
	return true;
}
