#include "worker/copy/prefault.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/macros.h"
#include "worker/copy/pages.h"

/* Each undo step holds these pages by itself, even if the next cell does not write them. */
#define MAX_PAGES 1024

/* Larger mappings are arrays or reservations, and would take long to search. */
#define MAX_MAPPING_BYTES (1UL << 30)

/* Of an entry in pagemap: see proc_pid_pagemap(5). */
#define EXCLUSIVE (1ULL << 56)
#define FILE_BACKED (1ULL << 61)

/* Addresses in ascending order. */
struct page_list {
	uintptr_t items[MAX_PAGES];
	size_t count;
};

static struct page_list chosen, written;

/* False if there are too many, or they cannot be listed. */
static bool
list_written(int pagemap, uintptr_t start, uintptr_t end)
{
	static uint64_t entries[2048];
	size_t page = getpagesize();

	while (start < end) {
		size_t count = MIN((end - start) / page, COUNT_OF(entries));
		ssize_t size = (ssize_t)(count * sizeof(*entries));

		if (pread(pagemap, entries, size, (off_t)(start / page * sizeof(*entries))) != size)
			return false;
		for (size_t i = 0; i < count; i++, start += page) {
			if ((entries[i] & (EXCLUSIVE | FILE_BACKED)) != EXCLUSIVE)
				continue;
			if (written.count == MAX_PAGES)
				return false;
			written.items[written.count++] = start;
		}
	}
	return true;
}

/*
 * After a cell that wrote too many pages the last choice stands, less the addresses that are no
 * longer private memory.
 */
void
prefault_choose(void)
{
	static struct pages maps;
	size_t seen = 0, kept = 0;

	maps.len = written.count = 0;
	if (!pages_add_file(&maps, "/proc/self/maps")) {
		chosen.count = 0;
		return;
	}
	int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	bool is_listed = pagemap >= 0;

	for (char *at, *line, *rest = maps.data; (line = strsep(&rest, "\n")) && *line;) {
		uintptr_t start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);

		if (strncmp(at, " rw-p", 5) != 0)
			continue;
		if (end - start <= MAX_MAPPING_BYTES)
			is_listed = is_listed && list_written(pagemap, start, end);
		for (; seen < chosen.count && chosen.items[seen] < end; seen++)
			if (chosen.items[seen] >= start)
				chosen.items[kept++] = chosen.items[seen];
	}
	chosen.count = kept;
	if (is_listed)
		chosen = written;
	if (pagemap >= 0)
		(void)close(pagemap);
}

void
prefault_apply(void)
{
	size_t page = getpagesize();

	for (size_t first = 0, next = 1; first < chosen.count; first = next++) {
		while (next < chosen.count && chosen.items[next] == chosen.items[next - 1] + page)
			next++;
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		if (madvise((void *)chosen.items[first], (next - first) * page,
		            MADV_POPULATE_WRITE))
			return;
	}
}
