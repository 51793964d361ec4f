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

/* Not memcpy(3), which would crash past the end of a file. What cannot be read stays zeros. */
static bool
copy_mapping(const struct mapping *mapping)
{
	char *copy = mmap(NULL, mapping->size, PROT_READ | PROT_WRITE,
	                  MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	ssize_t got = 1;

	if (copy == MAP_FAILED)
		return false;
	for (size_t done = 0; done < mapping->size && got > 0; done += got)
		got = process_vm_readv(
		    getpid(), &(struct iovec){copy + done, mapping->size - done}, 1,
		    &(struct iovec){mapping->start + done, mapping->size - done}, 1, 0);
	return (got >= 0 || errno == EFAULT) &&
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
	bool ok = fd >= 0 ? mappings_replace(mapping, FD_PATH(fd))
	                  : mapping->is_private || copy_mapping(mapping);

	fd_close(&fd);
	return ok;
}
