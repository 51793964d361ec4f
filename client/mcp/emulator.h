/* Runs the program `screen` for one terminal. Nothing that it sends back is trusted. */
#pragma once

#include "client/screen/wire.h"

/* All zeros has no program yet, and starts one at the first write. */
struct emulator {
	pid_t pid;
	int fd;
	bool was_read; /* set it when the reader has had all text so far */

	/* As in struct screen_reply. The caller empties the first two. Texts are not yet checked.
	 */
	struct buf answers, scrolled, view;
	unsigned flags;
};

/* Takes at most SCREEN_MAX_REQUEST_BYTES. After a failure, the next write has a blank screen. */
bool emulator_write(struct emulator *emulator, const char *output, size_t len);

/* Ends the program, and leaves all zeros. */
void emulator_close(struct emulator *emulator);
