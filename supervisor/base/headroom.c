#include "supervisor/base/headroom.h"

#include <string.h>

#include "common/alloc.h"
#include "common/file.h"

#define RESERVE_DIVISOR 8
#define LARGEST_RESERVE_KB (2 * MIB)
#define MAX_FILE_BYTES (64 * KIB)

/* Versions 2 and 1 of cgroups. */
static const struct hierarchy {
	const char *controller; /* as /proc/self/cgroup has it, with the start of the path */
	const char *mount, *limit, *usage;
	const char *cache[2]; /* in memory.stat */
} hierarchies[] = {
    {"::/", "", "memory.max", "memory.current", {"\nactive_file ", "\ninactive_file "}},
    {":memory:/",
     "/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_active_file ", "\ntotal_inactive_file "}},
};

/* For free(3). Empty if the file cannot be read. */
static char *
read_text(const char *folder, const char *name)
{
	char *path = xasprintf("%s/%s", folder, name);
	struct buf text = {0};

	if (!file_read(path, MAX_FILE_BYTES, &text))
		buf_clear(&text);
	free(path);
	return buf_take(&text);
}

static uint64_t
number_after(const char *text, const char *key, uint64_t otherwise)
{
	const char *found = strstr(text, key);
	char *end;

	if (!found)
		return otherwise;
	uint64_t number = strtoull(found + strlen(key), &end, 10);

	return end > found + strlen(key) ? number : otherwise;
}

static uint64_t
read_kb(const char *folder, const char *name, uint64_t otherwise)
{
	char *text = read_text(folder, name);
	uint64_t bytes = number_after(text, "", UINT64_MAX);

	free(text);
	return bytes == UINT64_MAX ? otherwise : bytes / KIB;
}

static uint64_t
above_reserve(uint64_t total_kb, uint64_t available_kb)
{
	return available_kb -
	       MIN(available_kb, MIN(total_kb / RESERVE_DIVISOR, LARGEST_RESERVE_KB));
}

static uint64_t
cgroup_headroom_kb(const struct hierarchy *hierarchy, const char *folder, uint64_t machine_kb)
{
	uint64_t limit_kb = read_kb(folder, hierarchy->limit, UINT64_MAX);

	if (limit_kb >= machine_kb)
		return UINT64_MAX;
	uint64_t used_kb = read_kb(folder, hierarchy->usage, 0);
	char *statistics = read_text(folder, "memory.stat");

	for (size_t i = 0; i < COUNT_OF(hierarchy->cache); i++)
		used_kb -= MIN(used_kb, number_after(statistics, hierarchy->cache[i], 0) / KIB);
	free(statistics);
	return above_reserve(limit_kb, limit_kb - MIN(limit_kb, used_kb));
}

/* Any ancestor may have the limit. In a container only the top cgroup may be readable. */
static uint64_t
hierarchy_headroom_kb(const struct hierarchy *hierarchy, const char *root, const char *memberships,
                      uint64_t machine_kb)
{
	const char *path = strstr(memberships, hierarchy->controller);
	uint64_t least = UINT64_MAX;

	if (!path)
		return least;
	path = strchr(path, '/');
	for (size_t len = 0, end = strcspn(path, "\n"); len <= end; len++) {
		if (path[len] != '/' && len < end)
			continue;
		char *folder =
		    xasprintf("%s/sys/fs/cgroup%s%.*s", root, hierarchy->mount, (int)len, path);
		uint64_t kb = cgroup_headroom_kb(hierarchy, folder, machine_kb);

		least = MIN(least, kb);
		free(folder);
	}
	return least;
}

uint64_t
headroom_kb(const char *root)
{
	char *machine = read_text(root, "proc/meminfo");
	char *memberships = read_text(root, "proc/self/cgroup");
	uint64_t total_kb = number_after(machine, "MemTotal:", UINT64_MAX);
	uint64_t least =
	    above_reserve(total_kb, number_after(machine, "MemAvailable:", UINT64_MAX));

	for (size_t i = 0; i < COUNT_OF(hierarchies); i++) {
		uint64_t kb = hierarchy_headroom_kb(&hierarchies[i], root, memberships, total_kb);

		least = MIN(least, kb);
	}
	free(memberships);
	free(machine);
	return least;
}
