/* The records of a stored folder, which are in the order of strcmp(3). */
#pragma once

#include <sys/stat.h>

#include "helpers/store/content.h"
#include "helpers/store/list.h"

struct entry {
	const char *name;
	const char *target;     /* of a link, and otherwise "" */
	struct content content; /* of a file. A folder has the hash of its list. */
	mode_t mode;
	struct timespec mtime;
	/* These show that a file is unchanged, without a read. Zeros if they cannot be trusted. */
	struct timespec ctime;
	uint64_t inode;
};

/* A mode as it is stored. Files lose their set-ID bits, since their owners are not kept. */
mode_t entry_mode(const struct stat *status);

/* False for sockets and devices. */
bool entry_is_storable(const struct stat *status);

/* Whether this is the very file that was stored, untouched since. */
bool entry_is_current(const struct entry *entry, const struct stat *status);

void entry_add(struct list_writer *folder, const struct entry *entry, bool is_inherited);

/* As list_next(). */
bool entry_next(struct list_reader *folder, struct entry *entry);
