#include "worker/copy/locks.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "common/file.h"
#include "common/macros.h"
#include "worker/copy/files.h"

#define END_OF_ANY_FILE INT64_MAX

struct lock {
	int command; /* F_SETLK, F_OFD_SETLK, or 0 for flock(2) */
	bool is_for_writing;
	off_t first, last;
};

/* From fdinfo's "lock: 1: POSIX ADVISORY WRITE 359 00:13:11691 0 EOF". Leases are passed over. */
static bool
next_lock(const char **info, struct lock *lock)
{
	char kind[8], mode[8], first[24], last[24];

	while ((*info = strstr(*info, "\nlock:"))) {
		if (sscanf(++*info, "lock: %*s %7s ADVISORY %7s %*s %*s %23s %23s", kind, mode,
		           first, last) != 4)
			continue;
		*lock = (struct lock){
		    .command = kind[0] == 'P'   ? F_SETLK
		               : kind[0] == 'O' ? F_OFD_SETLK
		                                : 0,
		    .is_for_writing = mode[0] == 'W',
		    .first = strtoll(first, NULL, 10),
		    .last = last[0] == 'E' ? END_OF_ANY_FILE : strtoll(last, NULL, 10),
		};
		return true;
	}
	return false;
}

static unsigned
properties(const struct lock *lock)
{
	return LOCK_ANY | (lock->is_for_writing ? LOCK_FOR_WRITING : 0) |
	       (lock->command == F_SETLK ? LOCK_OF_PROCESS : LOCK_OF_DESCRIPTION);
}

unsigned
locks_of_descriptor(const struct descriptor *descriptor)
{
	const char *info = descriptor->kind == KIND_FILE ? descriptor_saved(descriptor) : "";
	unsigned found = 0;

	for (struct lock lock; next_lock(&info, &lock);)
		found |= properties(&lock);
	return found;
}

unsigned
locks_of_file(const struct descriptor *descriptor)
{
	unsigned found = 0;

	if (descriptor->kind != KIND_FILE || !descriptor->file.is_locked)
		return 0;
	SURVEY_FOREACH (other)
		if (descriptor_is_of_same_file(descriptor, other))
			found |= locks_of_descriptor(other);
	return found;
}

static bool
set_range(int fd, int command, short type, off_t first, off_t last)
{
	return fcntl(fd, command,
	             &(struct flock){.l_type = type,
	                             .l_start = first,
	                             .l_len = last == END_OF_ANY_FILE ? 0 : last - first + 1}) == 0;
}

bool
locks_take(const struct descriptor *descriptor, int fd, enum lock_property property)
{
	const char *info = descriptor_saved(descriptor);

	for (struct lock lock; next_lock(&info, &lock);) {
		if (!(properties(&lock) & property))
			continue;
		if (lock.command
		        ? !set_range(fd, lock.command, lock.is_for_writing ? F_WRLCK : F_RDLCK,
		                     lock.first, lock.last)
		        : flock(fd, (lock.is_for_writing ? LOCK_EX : LOCK_SH) | LOCK_NB) < 0)
			return false;
	}
	return true;
}

/* Finds the first lock of one kind that starts at `from` or later. */
static bool
find_lock(const struct descriptor *descriptor, int command, off_t from, struct lock *found)
{
	bool is_found = false;

	SURVEY_FOREACH (other) {
		if (command == F_SETLK ? !descriptor_is_of_same_file(descriptor, other)
		                       : other != descriptor)
			continue;
		const char *info = descriptor_saved(other);

		for (struct lock lock; next_lock(&info, &lock);) {
			if (lock.command == command && lock.first >= from &&
			    (!is_found || lock.first < found->first)) {
				*found = lock;
				is_found = true;
			}
		}
	}
	return is_found;
}

/* Unlocking fails only for lack of memory, and an extra lock corrupts nothing. */
static void
drop_between(const struct descriptor *descriptor, int command)
{
	off_t from = 0;

	for (struct lock lock; find_lock(descriptor, command, from, &lock); from = lock.last + 1) {
		if (lock.first > from)
			(void)set_range(descriptor->fd, command, F_UNLCK, from, lock.first - 1);
		if (lock.last == END_OF_ANY_FILE)
			return;
	}
	(void)set_range(descriptor->fd, command, F_UNLCK, from, END_OF_ANY_FILE);
}

void
locks_drop_newer(const struct descriptor *descriptor)
{
	drop_between(descriptor, F_SETLK);
	drop_between(descriptor, F_OFD_SETLK);
	if (!find_lock(descriptor, 0, 0, &(struct lock){0}))
		(void)flock(descriptor->fd, LOCK_UN);
}

/* Releases the locks that belong to the open file description. */
static void
drop_description_locks(int fd)
{
	(void)set_range(fd, F_OFD_SETLK, F_UNLCK, 0, END_OF_ANY_FILE);
	(void)flock(fd, LOCK_UN);
}

static bool has_retained;

bool
locks_retain(int fd)
{
	has_retained = true;
	drop_description_locks(fd);
	return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETSIG, MARK_RETAINED) == 0;
}

static bool
is_last_of_its_file(int fd, const struct pages *numbers)
{
	struct stat own, status;

	PAGES_FOREACH (const int, other, numbers)
		if (fcntl(*other, F_GETSIG) != MARK_RETAINED && fstat(*other, &status) == 0 &&
		    fstat(fd, &own) == 0 && file_is_same(&status, &own))
			return false;
	return true;
}

void
locks_close_retained(void)
{
	static struct pages numbers;

	if (!has_retained)
		return;
	has_retained = !pages_list_descriptors(&numbers);
	PAGES_FOREACH (int, fd, &numbers) {
		if (fcntl(*fd, F_GETSIG) != MARK_RETAINED)
			continue;
		if (is_last_of_its_file(*fd, &numbers))
			fd_close(fd);
		else
			has_retained = true;
	}
}
