/* The process's shared mappings of files. False with errno. */
#pragma once

#include "worker/copy/survey.h"

struct mapping {
	char *start;
	size_t size;
	int protection;
	off_t offset;
	const char *path;              /* ends in " (deleted)" if the file has none */
	struct descriptor *descriptor; /* of the same file, in the survey; or NULL */
	bool is_moved;
};

/* An array of struct mapping, as of the last mappings_read(). */
extern struct pages mappings;

bool mappings_read(void);

/* Maps the file at `path` in its place. If that cannot be opened, the mapping stays. */
bool mappings_replace(struct mapping *mapping, const char *path);
