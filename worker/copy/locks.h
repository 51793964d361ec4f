/* The locks that the survey found on files: those of flock(2), and both kinds of fcntl(2). */
#pragma once

#include "worker/copy/survey.h"

enum lock_property {
	LOCK_ANY = 1,
	LOCK_FOR_WRITING = 2,
	LOCK_OF_PROCESS = 4,     /* dropped when any of the file's descriptors is closed */
	LOCK_OF_DESCRIPTION = 8, /* held until the last duplicate or mapping has gone */
};

/* Those of its own locks, or of all that the process had on its file. */
unsigned locks_of_descriptor(const struct descriptor *descriptor);
unsigned locks_of_file(const struct descriptor *descriptor);

/* Takes through `fd` those of its locks that have a property. False if one is another's by now. */
bool locks_take(const struct descriptor *descriptor, int fd, enum lock_property property);

/* Gives up what has been locked since the survey, and never for a moment any other part. */
void locks_drop_newer(const struct descriptor *descriptor);

/* Gives up those that belong to the description. */
void locks_drop_own(int fd);
