/*
 * What becomes of a process's descriptors in a copy of it. Sharing them would let either move the
 * other's position in a file, hold its locks, read its data, or keep its pipes from ending.
 */
#pragma once

#include "common/fd.h"

struct descriptors {
	struct descriptor *items;
	size_t count;
	unsigned connections; /* sockets that lead somewhere else */
};

/* In a new worker: notes which pipes are its stdout and its stderr. */
void descriptors_note_output(void);

/* In the source, just before the fork. `skipped` are not its own. False with errno. */
bool descriptors_survey(struct descriptors *survey, const struct fd_parcel *skipped);

/*
 * In the copy. Files and folders are opened anew where they stood: those under `from` are looked
 * for under `to`, unless that is NULL. The old output pipes become `output`, other pipes and
 * sockets are at their end, and devices stay. False with errno.
 */
bool descriptors_separate(const struct descriptors *survey, const int output[2], const char *from,
                          const char *to);

void descriptors_free(struct descriptors *survey);
