#include "worker/copy/mappings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

struct pages mappings;

/* Some file systems give a mapping another device than they give fstat(2). */
static struct descriptor *
find_descriptor(dev_t device, ino_t inode, const char *path)
{
	SURVEY_FOREACH (descriptor)
		if (descriptor->kind == KIND_FILE && !(descriptor->flags & O_PATH) &&
		    descriptor->status.st_ino == inode &&
		    (descriptor->status.st_dev == device ||
		     strcmp(descriptor_name(descriptor), path) == 0))
			return descriptor;
	return NULL;
}

/*
 * A library's private mappings come one after another, with several protections. So may a data
 * file's, but the loader keeps no descriptor.
 */
static bool
is_of_library(const struct mapping *mapping, ino_t *library)
{
	const struct mapping *all = (void *)mappings.data;
	size_t count = mappings.len / sizeof(*all);

	if (!mapping->is_private)
		return false;
	while (count > 0 && all[count - 1].is_private && all[count - 1].inode == mapping->inode) {
		count--;
		if (all[count].protection != mapping->protection && !all[count].descriptor)
			*library = mapping->inode;
	}
	if (mapping->protection & PROT_EXEC)
		*library = mapping->inode;
	if (*library == mapping->inode)
		mappings.len = count * sizeof(*all);
	return *library == mapping->inode;
}

/* `line` is as in proc(5): START-END MODE OFFSET MAJOR:MINOR INODE PATH. */
static bool
add(char *line, ino_t *library)
{
	char *mode = strchr(line, ' ') + 1, *path = strchr(mode, '/'), *at;

	if (!path)
		return true;
	uintptr_t start = strtoull(line, &at, 16), end = strtoull(at + 1, NULL, 16);
	off_t offset = strtoll(mode + 4, &at, 16);
	unsigned major = strtoul(at, &at, 16), minor = strtoul(at + 1, &at, 16);
	struct mapping mapping = {
	    .start = (char *)start, /* NOLINT(performance-no-int-to-ptr) */
	    .size = end - start,
	    .protection = (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) |
	                  (mode[2] == 'x' ? PROT_EXEC : 0),
	    .offset = offset,
	    .path = path,
	    .inode = strtoull(at, NULL, 10),
	    .is_private = mode[3] == 'p',
	};

	if (is_of_library(&mapping, library))
		return true;
	mapping.descriptor = find_descriptor(makedev(major, minor), mapping.inode, path);
	return pages_add(&mappings, &mapping, sizeof(mapping));
}

bool
mappings_read(void)
{
	static struct pages listing;
	ino_t library = 0;

	listing.len = mappings.len = 0;
	if (!pages_add_file(&listing, "/proc/self/maps"))
		return false;
	for (char *line, *rest = listing.data; (line = strsep(&rest, "\n")) && *line;)
		if (!add(line, &library))
			return false;
	return true;
}

bool
mappings_can_write_file(const struct mapping *mapping)
{
	return !mapping->is_private && mapping->protection & PROT_WRITE;
}

bool
mappings_may_have_own_pages(const struct mapping *mapping)
{
	return mapping->is_private && mapping->protection != PROT_READ;
}

bool
mappings_replace(const struct mapping *mapping, const char *path)
{
	if (mappings_may_have_own_pages(mapping))
		return true;
	int flags = MAP_FIXED | (mapping->is_private ? MAP_PRIVATE : MAP_SHARED);
	int access = mapping->protection & PROT_WRITE ? O_RDWR : O_RDONLY;
	int fd = open(path, access | O_NONBLOCK | O_CLOEXEC);
	bool ok = fd < 0 || mmap(mapping->start, mapping->size, mapping->protection, flags, fd,
	                         mapping->offset) != MAP_FAILED;

	fd_close(&fd);
	return ok;
}
