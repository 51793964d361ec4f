#include "worker/copy/pages.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/macros.h"

#define SMALLEST_CAPACITY (64 * KIB)
#define READ_SIZE (16 * KIB)

void *
pages_reserve(struct pages *pages, size_t len)
{
	if (!pages->data || len > pages->capacity - pages->len) {
		size_t capacity = roundup(2 * (pages->len + len) + 1, SMALLEST_CAPACITY);
		void *data = pages->data
		                 ? mremap(pages->data, pages->capacity, capacity, MREMAP_MAYMOVE)
		                 : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
		                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (data == MAP_FAILED)
			return NULL;
		pages->data = data;
		pages->capacity = capacity;
	}
	return pages->data + pages->len;
}

bool
pages_add(struct pages *pages, const void *data, size_t len)
{
	void *room = pages_reserve(pages, len);

	if (!room)
		return false;
	memcpy(room, data, len);
	pages->len += len;
	return true;
}

bool
pages_add_file(struct pages *pages, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = -1;

	for (void *room; fd >= 0; pages->len += got) {
		room = pages_reserve(pages, READ_SIZE);
		if ((got = room ? read(fd, room, READ_SIZE) : -1) <= 0)
			break;
	}
	fd_close(&fd);
	return got == 0 && pages_add(pages, "", 1);
}

static bool
list(struct pages *numbers, const char *path, bool skips_own_descriptor)
{
	alignas(struct dirent64) char entries[2 * KIB];
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool ok = folder >= 0;
	ssize_t got = 0;

	numbers->len = 0;
	while (ok && (got = getdents64(folder, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; ok && at < got;) {
			const struct dirent64 *entry = (void *)(entries + at);
			int number = (int)strtol(entry->d_name, NULL, 10);

			if (entry->d_name[0] != '.' && !(skips_own_descriptor && number == folder))
				ok = pages_add(numbers, &number, sizeof(number));
			at += entry->d_reclen;
		}
	}
	fd_close(&folder);
	return ok && got == 0;
}

bool
pages_list_descriptors(struct pages *numbers)
{
	return list(numbers, "/proc/self/fd", true);
}

bool
pages_list_threads(struct pages *numbers)
{
	return list(numbers, "/proc/self/task", false);
}
