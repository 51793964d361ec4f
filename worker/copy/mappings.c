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

/* `line` is as in proc(5): START-END MODE OFFSET MAJOR:MINOR INODE PATH. */
static bool
add(char *line)
{
	char *mode = strchr(line, ' ') + 1, *path = mode[3] == 's' ? strchr(mode, '/') : NULL, *at;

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
	    .descriptor = find_descriptor(makedev(major, minor), strtoull(at, NULL, 10), path),
	};

	return pages_add(&mappings, &mapping, sizeof(mapping));
}

bool
mappings_read(void)
{
	static struct pages listing;

	listing.len = mappings.len = 0;
	if (!pages_add_file(&listing, "/proc/self/maps"))
		return false;
	for (char *line, *rest = listing.data; (line = strsep(&rest, "\n")) && *line;)
		if (!add(line))
			return false;
	return true;
}

bool
mappings_replace(struct mapping *mapping, const char *path)
{
	int access = mapping->protection & PROT_WRITE ? O_RDWR : O_RDONLY;
	int fd = open(path, access | O_NONBLOCK | O_CLOEXEC);
	bool ok = fd < 0 || mmap(mapping->start, mapping->size, mapping->protection,
	                         MAP_SHARED | MAP_FIXED, fd, mapping->offset) != MAP_FAILED;

	fd_close(&fd);
	return ok;
}
