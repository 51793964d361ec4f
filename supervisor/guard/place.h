/* What a path means, from its spelling alone: no file is looked at. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zeros is a place that is not known. Only the first few names can matter. */
struct place {
	bool is_known;
	size_t depth;
	char names[4][24];
};

/* Takes a word of words.h. */
struct place place_resolve(const struct place *from, const char *path);

/*
 * These treat "everything in a folder" as that folder. place_vital_folder() describes a folder that
 * must not be removed, and gives NULL for any other.
 */
const char *place_vital_folder(struct place place);
bool place_is_root(struct place place);

bool place_is_disk(struct place place);
