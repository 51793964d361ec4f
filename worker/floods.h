/*
 * Spares a very long text the trip through the pipe, where the supervisor would only count most of
 * it and drop it. The response and the stream come out the same as if all had been written.
 */
#pragma once

#include "common/buf.h"

#define FLOOD_BYTES (4 * MIB)

/* What is still to be written. It must be valid UTF-8. */
struct flood {
	const char *text;
	size_t len, chars;
};

/* Takes the next piece off the front, for the caller to write. Gives its length. */
size_t flood_take(struct flood *flood, const char **piece);

/* Between pieces: takes off as much as the supervisor says it has no use for, if `fd` is its pipe.
 */
void flood_omit(struct flood *flood, int fd);
