#include "worker/mappings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"

#define MAX_LISTING_BYTES (256 * MIB)

/* `line` is as in proc(5): START-END MODE OFFSET DEVICE INODE PATH. */
static bool
move(char *line, const char *from, const char *to)
{
	const char *name = strchr(line, '/');
	uintptr_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
	const char *mode = line + 1;

	if (!name || mode[3] != 's' || !path_is_within(name, from))
		return true;
	int protection = (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) |
	                 (mode[2] == 'x' ? PROT_EXEC : 0);
	char *path = xasprintf("%s%s", to, name + strlen(from));
	int fd = open(path, (mode[1] == 'w' ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	bool ok = fd < 0 || mmap((void *)start, end - start, protection, MAP_SHARED | MAP_FIXED, fd,
	                         strtoll(mode + 4, NULL, 16)) != MAP_FAILED;

	fd_close(&fd);
	free(path);
	return ok;
}

bool
mappings_move(const char *from, const char *to)
{
	struct buf listing = {0};
	bool ok = file_read("/proc/self/maps", MAX_LISTING_BYTES, &listing);
	char *rest = (char *)buf_string(&listing);

	for (char *line; ok && (line = strsep(&rest, "\n")) && *line;)
		ok = move(line, from, to);
	buf_free(&listing);
	return ok;
}
