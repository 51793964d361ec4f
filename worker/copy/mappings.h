/* The process's mappings of files, other than of programs and libraries. False with errno. */
#pragma once

#include "worker/copy/survey.h"

struct mapping {
	char *start;
	size_t size;
	int protection;
	off_t offset;
	ino_t inode;
	const char *path;              /* ends in " (deleted)" if the file has none */
	struct descriptor *descriptor; /* of the same file, in the survey; or NULL */
	bool is_private;
};

/* An array of struct mapping, as of the last mappings_read(). */
extern struct pages mappings;

bool mappings_read(void);

bool mappings_can_write_file(const struct mapping *mapping);

/*
 * Maps the file at `path` in its place. The mapping stays if that cannot be opened, or if it may
 * have pages of its own.
 */
bool mappings_replace(const struct mapping *mapping, const char *path);
