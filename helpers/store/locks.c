#include "helpers/store/locks.h"

#include <fcntl.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/path.h"

/* In the folder, writers that wait share this byte. A pin is the byte of its number. */
#define WAITING_BYTE 0
#define FIRST_PIN 1

/* The write, checkpoint and recovery locks in the -shm file: see SQLite's "WAL-mode File Format".
 */
#define INDEX_LOCKS_START 120
#define INDEX_LOCKS_COUNT 3

/* Time for a supervisor to kill its stalled lock holder, before the waiters give up. */
#define MARGIN_SECONDS 5

void
locks_open(struct locks *locks, const char *database)
{
	char *path = path_absolute(NULL, database), *folder = path_parent(path);

	locks_close(locks);
	*locks = (struct locks){true, open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .file = -1,
	                        .index = -1};
	free(folder);
	free(path);
}

void
locks_close(struct locks *locks)
{
	if (!locks->is_open)
		return;
	fd_close(&locks->folder);
	fd_close(&locks->file);
	fd_close(&locks->index);
	locks->is_open = false;
}

/* These locks belong to the descriptor, so they survive SQLite's opening and closing the folder. */
static bool
set_lock(const struct locks *locks, short type, off_t start, off_t len)
{
	return locks->is_open &&
	       fcntl(locks->folder, F_OFD_SETLK,
	             &(struct flock){.l_type = type, .l_start = start, .l_len = len}) == 0;
}

/* Whether another process has a conflicting lock. If so, `lock` is set to that lock. */
static bool
find_conflict(int fd, int command, struct flock *lock)
{
	return fcntl(fd, command, lock) == 0 && lock->l_type != F_UNLCK;
}

void
locks_set_waiting(const struct locks *locks, bool is_waiting)
{
	(void)set_lock(locks, is_waiting ? F_RDLCK : F_UNLCK, WAITING_BYTE, 1);
}

bool
locks_have_waiter(const struct locks *locks)
{
	return locks->is_open &&
	       find_conflict(
	           locks->folder, F_OFD_GETLK,
	           &(struct flock){.l_type = F_WRLCK, .l_start = WAITING_BYTE, .l_len = 1});
}

/* 0 if the lock holder is unknown. Every connection has a shared lock, so those are tried last. */
static pid_t
find_holder(struct locks *locks, const char *database)
{
	struct flock in_index = {
	    .l_type = F_RDLCK, .l_start = INDEX_LOCKS_START, .l_len = INDEX_LOCKS_COUNT};
	struct flock exclusive = {.l_type = F_RDLCK}, shared = {.l_type = F_WRLCK};
	char *index = xasprintf("%s-shm", database);

	if (locks->index < 0)
		locks->index = open(index, O_RDONLY | O_CLOEXEC);
	if (locks->file < 0)
		locks->file = open(database, O_RDONLY | O_CLOEXEC);
	free(index);
	if (find_conflict(locks->index, F_GETLK, &in_index))
		return in_index.l_pid;
	if (find_conflict(locks->file, F_GETLK, &exclusive))
		return exclusive.l_pid;
	return find_conflict(locks->file, F_GETLK, &shared) ? shared.l_pid : 0;
}

bool
locks_holder_has_stalled(struct locks *locks, const char *database, bool is_first)
{
	if (!is_first && clock_now() < locks->next_sample)
		return false;
	locks->next_sample = clock_now() + 1;
	if (is_first) {
		locks->holder = (struct progress){0};
		return false;
	}
	return progress_sample(&locks->holder, find_holder(locks, database)) > MARGIN_SECONDS;
}

bool
locks_pin(const struct locks *locks, int64_t number)
{
	return set_lock(locks, F_UNLCK, FIRST_PIN, 0) &&
	       (number == 0 || set_lock(locks, F_RDLCK, number, 1));
}

int64_t
locks_lowest_pin(const struct locks *locks)
{
	int64_t lowest = INT64_MAX;

	while (locks->is_open && lowest > FIRST_PIN) {
		struct flock pin = {
		    .l_type = F_WRLCK, .l_start = FIRST_PIN, .l_len = lowest - FIRST_PIN};

		if (!find_conflict(locks->folder, F_OFD_GETLK, &pin))
			break;
		lowest = pin.l_start;
	}
	return lowest;
}
