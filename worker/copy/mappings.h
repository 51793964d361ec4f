/* The process's mappings of files, other than of programs and libraries. False with errno. */
#pragma once

#include "worker/copy/survey.h"

struct mapping {
	char *start;
	size_t size;
	int protection;
	off_t offset;
	ino_t inode;
	const char *path;              /* ends in " (deleted)" if the file is unlinked */
	struct descriptor *descriptor; /* of the same file, in the survey; or NULL */
	bool is_private;
};

/* An array of struct mapping, as of the last mappings_read(). */
extern struct pages mappings;

bool mappings_read(void);

bool mappings_can_write_file(const struct mapping *mapping);
bool mappings_may_have_own_pages(const struct mapping *mapping);

/*
 * Replaces the mapping with the file at `path`. The mapping stays if that file cannot be opened, or
 * if the mapping may have pages of its own.
 */
bool mappings_replace(const struct mapping *mapping, const char *path);
