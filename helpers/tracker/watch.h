/* Learns from inotify which paths of a folder may have changed, so that a scan can skip the rest.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum suspicion {
	SUSPECT_STATUS = 1,
	SUSPECT_WRITTEN = 2,
	SUSPECT_NEW = 4, /* a folder here is not watched yet */
};

struct suspect {
	char *path;
	unsigned suspicion;
};

/* All zeros is empty. */
struct suspects {
	struct suspect *items;
	size_t count;
};

void suspects_add(struct suspects *suspects, const char *path, unsigned suspicion);

/* Into the order of a tree's nodes: a folder is directly followed by its contents. */
void suspects_sort(struct suspects *suspects);
void suspects_free(struct suspects *suspects);

struct watch;

/* NULL, with errno, if Linux has none to give. */
struct watch *watch_new(void);
void watch_free(struct watch *watch);

/* Watches an open folder, or notes its new path. False, with errno, if it cannot. */
bool watch_add(struct watch *watch, int folder, const char *path);

/* Appends what has been reported since the last call. False if some of that was lost. */
bool watch_read(struct watch *watch, struct suspects *suspects);
