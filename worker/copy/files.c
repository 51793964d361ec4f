#include "worker/copy/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/clock.h"
#include "common/path.h"
#include "common/strlist.h"
#include "worker/copy/inodes.h"
#include "worker/copy/isolation.h"
#include "worker/copy/locks.h"
#include "worker/copy/mappings.h"

#define REOPENED_FLAGS (O_ACCMODE | O_APPEND | O_NONBLOCK | O_PATH | O_SYNC | O_DIRECT)
#define SAMPLE_BYTES ((off_t)(4 * KIB))
#define SHARED_MEMORY "/dev/shm/"

/* Linux's clock for files ticks at least every 10 ms. */
#define MAX_TICK_WAITS 40
static const struct timespec tick_wait = {.tv_nsec = 500000};

static bool
has_contents(const struct descriptor *descriptor)
{
	return descriptor->kind == KIND_FILE && S_ISREG(descriptor->status.st_mode) &&
	       !(descriptor->flags & O_PATH);
}

static bool
is_writable(const struct descriptor *descriptor)
{
	return has_contents(descriptor) && (descriptor->flags & O_ACCMODE) != O_RDONLY;
}

bool
files_can_overwrite(const struct descriptor *descriptor)
{
	return is_writable(descriptor) && !(descriptor->flags & O_APPEND);
}

bool
files_is_shared_memory(const struct descriptor *descriptor)
{
	const char *name = descriptor_name(descriptor);

	return descriptor->file.is_mapped && !descriptor->file.is_locked &&
	       (descriptor->status.st_nlink == 0 ||
	        (starts_with(name, SHARED_MEMORY) && !strchr(name + strlen(SHARED_MEMORY), '/')));
}

/* An empty file is only a lock file. */
bool
files_is_database(const struct descriptor *descriptor)
{
	return locks_of_descriptor(descriptor) & LOCK_FOR_WRITING &&
	       descriptor->status.st_size > 0 && descriptor->file.mark != MARK_RETAINED;
}

/*
 * Checksums the start, the reader's position and the end: enough to tell a rewrite from an append.
 */
static uint64_t
sample(const struct descriptor *descriptor)
{
	off_t size = descriptor->status.st_size;
	const off_t ends[] = {SAMPLE_BYTES, descriptor->file.offset + SAMPLE_BYTES / 2, size};
	char bytes[SAMPLE_BYTES];
	uint64_t sum = 0;

	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		off_t end = MIN(ends[i], size), start = MAX(end - SAMPLE_BYTES, 0);
		ssize_t got = pread(descriptor->fd, bytes, end - start, start);

		if (got < 0)
			return 0;
		sum = 31 * sum + checksum(bytes, got);
	}
	return sum;
}

bool
files_stamp(struct descriptor *descriptor)
{
	descriptor->file.offset = MAX(lseek(descriptor->fd, 0, SEEK_CUR), 0);
	if (fstat(descriptor->fd, &descriptor->status) < 0)
		return false;
	descriptor->file.sample = has_contents(descriptor) ? sample(descriptor) : 0;
	return true;
}

/* An empty file's time means nothing: processes that wait for a lock file keep truncating it. */
static bool
has_same_contents(const struct stat *one, const struct stat *other)
{
	return one->st_size == other->st_size &&
	       (one->st_size == 0 || (one->st_mtim.tv_sec == other->st_mtim.tv_sec &&
	                              one->st_mtim.tv_nsec == other->st_mtim.tv_nsec));
}

enum change
files_compare(const struct descriptor *descriptor)
{
	const struct stat *then = &descriptor->status;
	struct stat now;

	if (!has_contents(descriptor))
		return CHANGE_NONE;
	/* What is written to a deleted file is lost, and a lock on it excludes no other process. */
	if (fstat(descriptor->fd, &now) < 0 ||
	    (then->st_nlink > 0 && now.st_nlink == 0 &&
	     (is_writable(descriptor) || descriptor->file.is_locked)))
		return CHANGE_REWRITTEN;
	/* On tmpfs, a write through a mapping may leave the time unchanged. */
	if (has_same_contents(then, &now))
		return descriptor->file.is_mapped && sample(descriptor) != descriptor->file.sample
		           ? CHANGE_REWRITTEN
		           : CHANGE_NONE;
	return now.st_size > then->st_size && sample(descriptor) == descriptor->file.sample
	           ? CHANGE_GROWN
	           : CHANGE_REWRITTEN;
}

bool
files_has_left_its_path(const struct descriptor *descriptor)
{
	const char *name = descriptor_name(descriptor);
	char link[PATH_MAX] = "";
	struct stat there;

	/* The link alone also changes when a mount namespace ends. */
	return has_contents(descriptor) && !descriptor->is_moved &&
	       descriptor->status.st_nlink > 0 &&
	       (stat(name, &there) < 0 || there.st_ino != descriptor->status.st_ino) &&
	       readlink(FD_PATH(descriptor->fd), link, sizeof(link) - 1) > 0 &&
	       strcmp(link, name) != 0;
}

bool
files_describe(struct descriptor *descriptor)
{
	descriptor->file.mark = MAX(fcntl(descriptor->fd, F_GETSIG), 0);
	return files_stamp(descriptor) && descriptor_save_info(descriptor);
}

static bool
note_mappings(void)
{
	if (!mappings_read())
		return false;
	PAGES_FOREACH (struct mapping, mapping, &mappings) {
		if (!mapping->descriptor || !mappings_can_write_file(mapping))
			continue;
		SURVEY_FOREACH (descriptor)
			if (descriptor_is_of_same_file(descriptor, mapping->descriptor))
				descriptor->file.is_mapped = true;
		/*
		 * Only a page fault updates the file's time, so make the next write fault. No
		 * shared page is lost.
		 */
		if (!files_is_shared_memory(mapping->descriptor))
			(void)madvise(mapping->start, mapping->size, MADV_DONTNEED);
	}
	return true;
}

bool
files_describe_all(void)
{
	bool may_be_mapped = false;

	SURVEY_FOREACH (descriptor) {
		may_be_mapped |=
		    has_contents(descriptor) && (descriptor->flags & O_ACCMODE) == O_RDWR;
		if (!locks_of_descriptor(descriptor))
			continue;
		SURVEY_FOREACH (other)
			if (descriptor_is_of_same_file(descriptor, other))
				other->file.is_locked = true;
	}
	return !may_be_mapped || note_mappings();
}

static bool
could_miss_a_write(const struct descriptor *descriptor)
{
	const struct timespec *written = &descriptor->status.st_mtim;
	struct timespec tick;

	if (!has_contents(descriptor) || descriptor->status.st_size == 0 ||
	    clock_gettime(CLOCK_REALTIME_COARSE, &tick) < 0)
		return false;
	/* A database's journals are compared with the survey's time. */
	if (files_is_database(descriptor))
		return !clock_is_later(&tick, &survey.time);
	return !(descriptor->flags & O_APPEND) && written->tv_sec == tick.tv_sec &&
	       written->tv_nsec == tick.tv_nsec;
}

void
files_await_tick(void)
{
	int waits = 0;

	SURVEY_FOREACH (descriptor)
		while (could_miss_a_write(descriptor) && waits++ < MAX_TICK_WAITS)
			(void)nanosleep(&tick_wait, NULL);
}

bool
files_park(struct descriptor *descriptor)
{
	int access = descriptor->flags & O_ACCMODE;
	int needed = (access != O_WRONLY ? R_OK : 0) | (access != O_RDONLY ? W_OK : 0);

	/* A file that can no longer be reopened stays shared, rather than being lost. */
	return descriptor->flags & O_PATH ||
	       faccessat(AT_FDCWD, FD_PATH(descriptor->fd), needed, 0) < 0 ||
	       descriptor_replace(descriptor, open(FD_PATH(descriptor->fd), O_PATH));
}

/*
 * A mapping keeps alive the open file description that it was made from, and that description's
 * locks.
 */
static bool
holds_sources_lock(const struct mapping *mapping)
{
	return mapping->descriptor && locks_of_file(mapping->descriptor) & LOCK_OF_DESCRIPTION;
}

bool
files_park_mappings(void)
{
	unsigned locks = 0;

	SURVEY_FOREACH (descriptor)
		locks |= locks_of_descriptor(descriptor);
	if (!(locks & LOCK_OF_DESCRIPTION))
		return true;
	if (!mappings_read())
		return false;
	PAGES_FOREACH (struct mapping, mapping, &mappings)
		if (holds_sources_lock(mapping) &&
		    !mappings_replace(mapping, FD_PATH(mapping->descriptor->fd)))
			return false;
	return true;
}

/* False unless the fork is isolated, or the file is in a workspace that was copied for it. */
static bool
path_in_fork(const char *path, const struct copy_order *order, uint32_t flags, char moved[PATH_MAX])
{
	if (flags & JOB_ISOLATE)
		return snprintf(moved, PATH_MAX, "%s", path) < PATH_MAX;
	return order->new_workspace[0] && path_is_within(path, order->old_workspace) &&
	       snprintf(moved, PATH_MAX, "%s%s", order->new_workspace,
	                path + strlen(order->old_workspace)) < PATH_MAX;
}

static bool
is_as_surveyed(const struct descriptor *descriptor, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && has_same_contents(&descriptor->status, &status);
}

/*
 * A workspace is copied before its kernel, which may write to a file in between. If this fails, the
 * fork's file has another time or size than the survey's, and so counts as changed.
 */
static void
catch_up(const struct descriptor *old, const char *path)
{
	const char *source = FD_PATH(old->fd);
	bool is_log = old->flags & O_APPEND;

	if (!is_writable(old) || is_as_surveyed(old, path) ||
	    !(is_log || is_as_surveyed(old, source)))
		return;
	int from = open(source, O_RDONLY | O_CLOEXEC);
	int to =
	    from < 0 ? -1 : open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC | (is_log ? 0 : O_TRUNC));
	off_t at = to < 0 ? -1 : lseek(to, 0, SEEK_END), size = old->status.st_size;

	while (at >= 0 && at < size && sendfile(to, from, &at, size - at) > 0)
		continue;
	if (at == size && is_as_surveyed(old, source))
		(void)futimens(to, (struct timespec[]){old->status.st_atim, old->status.st_mtim});
	fd_close(&from);
	fd_close(&to);
}

/* Whether the file has been deleted, and a checkpoint or an undo has since put it back. */
static bool
has_come_back(const struct descriptor *descriptor)
{
	struct stat now;

	return has_contents(descriptor) && descriptor->status.st_nlink > 0 &&
	       descriptor->status.st_size > 0 && fstat(descriptor->fd, &now) == 0 &&
	       now.st_nlink == 0 && is_as_surveyed(descriptor, descriptor_name(descriptor));
}

bool
files_could_collide(const struct descriptor *descriptor)
{
	return files_can_overwrite(descriptor) && !files_is_shared_memory(descriptor) &&
	       !(locks_of_file(descriptor) &
	         (descriptor->file.is_mapped ? LOCK_ANY : LOCK_FOR_WRITING));
}

static int
open_again(struct descriptor *descriptor, const struct copy_order *order, uint32_t job_flags)
{
	bool is_beside = job_flags & JOB_BESIDE;
	int flags = descriptor->flags & REOPENED_FLAGS, fd = -1;
	char moved[PATH_MAX];

	if (job_flags & JOB_ISOLATE && has_contents(descriptor) &&
	    descriptor->status.st_nlink == 0) {
		fd = isolation_copy_unnamed(descriptor, flags);
	} else if (path_in_fork(descriptor_name(descriptor), order, job_flags, moved)) {
		catch_up(descriptor, moved);
		fd = open(moved, flags);
	} else if (!is_beside && has_come_back(descriptor)) {
		fd = open(descriptor_name(descriptor), flags);
	}
	if ((descriptor->is_moved = fd >= 0))
		return fd;
	if (job_flags & JOB_ISOLATE)
		return isolation_disown(descriptor);
	if (is_beside && files_could_collide(descriptor))
		flags &= ~O_ACCMODE;
	/* This also reaches a file that has been deleted or renamed. */
	return open(FD_PATH(descriptor->fd), flags);
}

/*
 * A surviving child may be writing through an inherited descriptor, and a seek would make the child
 * overwrite its own output. The descriptor is stale in that case.
 */
static bool
needs_seek(const struct descriptor *descriptor)
{
	if (!descriptor->is_inherited)
		return descriptor->file.offset != 0;
	return lseek(descriptor->fd, 0, SEEK_CUR) != descriptor->file.offset &&
	       !(files_can_overwrite(descriptor) && files_compare(descriptor) != CHANGE_NONE);
}

static bool
restore_settings(const struct descriptor *descriptor)
{
	int fd = descriptor->fd;

	return descriptor->flags & O_PATH ||
	       ((!needs_seek(descriptor) || lseek(fd, descriptor->file.offset, SEEK_SET) >= 0) &&
	        (!descriptor->file.mark || fcntl(fd, F_SETSIG, descriptor->file.mark) == 0));
}

/* Only for a file that may be a database, since the cost is a pass over every loaded library. */
static bool
keep_inode_number(struct descriptor *descriptor)
{
	struct stat moved;

	SURVEY_FOREACH (other)
		if (other < descriptor && other->keeps_inode &&
		    descriptor_is_of_same_file(descriptor, other))
			return true;
	if (!descriptor->is_moved || !has_contents(descriptor) ||
	    ((descriptor->flags & O_ACCMODE) != O_RDWR && !descriptor->file.is_locked))
		return true;
	descriptor->keeps_inode = true;
	return fstat(descriptor->fd, &moved) == 0 && inodes_exchange(&descriptor->status, &moved);
}

bool
files_renew(struct descriptor *descriptor, const struct copy_order *order, uint32_t flags)
{
	if (descriptor->is_inherited && has_come_back(descriptor))
		descriptor->is_inherited = false;
	if (descriptor->is_inherited)
		return restore_settings(descriptor);
	int fd = open_again(descriptor, order, flags);

	if (fd >= 0)
		return descriptor_replace(descriptor, fd) && restore_settings(descriptor) &&
		       keep_inode_number(descriptor);
	if (flags & JOB_ISOLATE || errno == EMFILE || errno == ENFILE || errno == ENOMEM)
		return false;
	/* The old descriptor is a parked copy's O_PATH one, or else is shared with the source. */
	descriptor->is_stale = fcntl(descriptor->fd, F_GETFL) != descriptor->flags ||
	                       (flags & JOB_BESIDE && files_could_collide(descriptor));
	return descriptor->is_stale || flags & JOB_BESIDE || restore_settings(descriptor);
}

bool
files_renew_mappings(const struct copy_order *order, uint32_t flags)
{
	char moved[PATH_MAX];
	bool has_new_paths = false;

	if (!mappings_read())
		return false;
	PAGES_FOREACH (struct mapping, mapping, &mappings) {
		const struct descriptor *descriptor = mapping->descriptor;
		const char *path = NULL;

		if (descriptor && (descriptor->is_moved ||
		                   (holds_sources_lock(mapping) && !descriptor->is_inherited)))
			path = fd_path(moved, descriptor->fd);
		else if (!descriptor && path_in_fork(mapping->path, order, flags, moved))
			path = moved;
		if (!(flags & JOB_ISOLATE ? isolation_renew_mapping(mapping, path)
		                          : !path || mappings_replace(mapping, path)))
			return false;
		has_new_paths |= (path && !descriptor) || flags & JOB_ISOLATE;
	}
	return !has_new_paths || mappings_read();
}
