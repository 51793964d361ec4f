#include "worker/copy/isolation.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/strlist.h"
#include "common/tree_copy.h"
#include "worker/copy/events.h"

/* Bits of an entry in /proc/PID/pagemap. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)

/* In the same folder if possible, since the file may be too large for memory. */
static int
make_unnamed(const char *name)
{
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%.*s", (int)(strrchr(name, '/') - name), name);

	int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd >= 0 ? fd : memfd_create("copy", MFD_CLOEXEC);
}

int
isolation_copy_unnamed(const struct descriptor *descriptor, int flags)
{
	SURVEY_FOREACH (other)
		if (other < descriptor && other->is_moved &&
		    descriptor_is_of_same_file(descriptor, other))
			return open(FD_PATH(other->fd), flags);

	int from = open(FD_PATH(descriptor->fd), O_RDONLY | O_CLOEXEC);
	int to = from < 0 ? -1 : make_unnamed(descriptor_name(descriptor));
	struct stat status;
	int fd = to >= 0 && fstat(from, &status) == 0 && tree_copy_file(from, to, &status)
	             ? open(FD_PATH(to), flags)
	             : -1;

	fd_close(&from);
	fd_close(&to);
	return fd;
}

int
isolation_disown(struct descriptor *descriptor)
{
	descriptor->is_stale = true;
	return memfd_create("stale", MFD_CLOEXEC);
}

bool
isolation_renew_shared(struct descriptor *descriptor)
{
	const char *name = descriptor_name(descriptor);

	if (descriptor->fd < 0 || S_ISCHR(descriptor->status.st_mode) ||
	    starts_with(name, "anon_inode:[signalfd]"))
		return true;

	int fd = name[0] == '/' ? open(name, descriptor->flags & (O_ACCMODE | O_PATH)) : -1;

	return descriptor_replace(descriptor, fd >= 0 ? fd : events_open_silent());
}

/* Not memcpy(3), which would crash past the end of a file. What cannot be read is left out. */
static bool
copy_memory(char *to, char *from, size_t size)
{
	ssize_t got = 1;

	for (size_t done = 0; done < size && got > 0; done += got)
		got = process_vm_readv(getpid(), &(struct iovec){to + done, size - done}, 1,
		                       &(struct iovec){from + done, size - done}, 1, 0);
	return got >= 0 || errno == EFAULT;
}

/* Copies the pages of a private mapping that the process has written; or all, if none can tell. */
static bool
copy_written_pages(char *to, const struct mapping *mapping)
{
	size_t page = getpagesize(), count = mapping->size / page, done = 0;
	int map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entries[512];
	bool ok = true;

	while (ok && map >= 0 && done < count) {
		ssize_t got =
		    pread(map, entries, MIN(COUNT_OF(entries), count - done) * sizeof(*entries),
		          (off_t)(((uintptr_t)mapping->start / page + done) * sizeof(*entries)));

		if (got <= 0)
			break;
		for (size_t i = 0; ok && i < got / sizeof(*entries); i++, done++)
			if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED) &&
			    !(entries[i] & PAGE_OF_FILE))
				ok = copy_memory(to + done * page, mapping->start + done * page,
				                 page);
	}
	fd_close(&map);
	return ok &&
	       copy_memory(to + done * page, mapping->start + done * page, (count - done) * page);
}

/* Replaces a private mapping with one of `fd`, or a shared one with memory if `fd` is -1. */
static bool
copy_mapping(const struct mapping *mapping, int fd)
{
	int flags = MAP_NORESERVE | (fd >= 0 ? MAP_PRIVATE : MAP_SHARED | MAP_ANONYMOUS);
	char *copy = mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, flags, fd,
	                  fd >= 0 ? mapping->offset : 0);

	return copy != MAP_FAILED &&
	       mprotect(mapping->start, mapping->size, mapping->protection | PROT_READ) == 0 &&
	       (fd >= 0 ? copy_written_pages(copy, mapping)
	                : copy_memory(copy, mapping->start, mapping->size)) &&
	       mprotect(copy, mapping->size, mapping->protection) == 0 &&
	       mremap(copy, mapping->size, mapping->size, MREMAP_MAYMOVE | MREMAP_FIXED,
	              mapping->start) != MAP_FAILED;
}

bool
isolation_renew_mapping(const struct mapping *mapping, const char *path)
{
	int fd = path ? open(path, (mappings_can_write_file(mapping) ? O_RDWR : O_RDONLY) |
	                               O_NONBLOCK | O_CLOEXEC)
	              : -1;
	bool ok;

	if (fd < 0)
		ok = mapping->is_private || copy_mapping(mapping, -1);
	else if (mappings_may_have_own_pages(mapping))
		ok = copy_mapping(mapping, fd);
	else
		ok = mappings_replace(mapping, FD_PATH(fd));
	fd_close(&fd);
	return ok;
}
