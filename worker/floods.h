/*
 * Leaves out the middle of a very long text, which the supervisor would only count and drop. The
 * response and the stream come out the same as if all had been written to the pipe.
 */
#pragma once

#include "common/buf.h"

#define FLOOD_BYTES (4 * MIB)

/* The text that is still to be written, in valid UTF-8. */
struct flood {
	const char *text;
	size_t len, chars;
};

/* Takes the next piece off the front, for the caller to write. Gives its length. */
size_t flood_take(struct flood *flood, const char **piece);

/* Call between pieces. If `fd` is the supervisor's pipe, skips what the supervisor would drop. */
void flood_omit(struct flood *flood, int fd);
