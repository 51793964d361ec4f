/*
 * The messages between `cellar mcp` and the program `screen`, on that program's standard input and
 * output. Each request gets one reply.
 */
#pragma once

#include <stdint.h>

#include "common/buf.h"

#define SCREEN_PROGRAM "lib/cellar/screen"
#define SCREEN_ROWS 40
#define SCREEN_COLS 120
#define SCREEN_MAX_REQUEST_BYTES (16 * KIB)
#define SCREEN_MAX_REPLY_BYTES (16 * MIB)

/* Followed by `len` bytes of the terminal's output, in whole characters. */
struct screen_request {
	uint32_t len;
	uint32_t was_read; /* the reader has had all text so far, with the last view */
};

/* Followed by the three parts whose lengths it gives. */
struct screen_reply {
	uint32_t answers;  /* to the queries in the output, as input for the process */
	uint32_t scrolled; /* unread text that has now left the screen */
	uint32_t view;     /* unread text that is still on the screen, and so may change */
	uint32_t flags;
};

enum screen_flag {
	SCREEN_IS_FULL = 1,          /* a full-screen program is running */
	SCREEN_IS_IN_LINE = 2,       /* the cursor is past the start of its line */
	SCREEN_APPLICATION_KEYS = 4, /* arrows, Home and End begin with ESC O, and not ESC [ */
};

/* Reads until `in` has `len` bytes. False after a failure, or at the end of the input. */
static inline bool
screen_read(struct buf *in, int fd, size_t len)
{
	while (in->len < len)
		if (buf_read(in, fd, len - in->len) <= 0)
			return false;
	return true;
}
