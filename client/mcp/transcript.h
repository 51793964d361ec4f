/*
 * The output of a process that the model has not had, as plain text within a cap. A terminal's
 * output is emulated. From pipes, both streams are taken as they come, and cleaned as a cell's are.
 */
#pragma once

#include "client/mcp/emulator.h"
#include "protocol/capture.h"

struct transcript {
	struct emulator emulator;
	bool is_emulated;
	unsigned failures, failures_told; /* of the emulator */

	struct capture settled;
	struct buf line;   /* from pipes: a last line, which a carriage return may yet replace */
	struct buf recent; /* the newest output, as it was written, for transcript_has() */
	struct buf typed;  /* what a terminal is to echo there, in lines */
	bool is_in_line;
};

void transcript_init(struct transcript *transcript, size_t max_chars, bool is_terminal);
void transcript_free(struct transcript *transcript);

/* Takes valid UTF-8. Answers to a terminal's queries gather in `emulator.answers`. */
void transcript_add(struct transcript *transcript, const char *output, size_t len);

/* Call when there will be no more output. The text stays. */
void transcript_end(struct transcript *transcript);

/* Whether the output ends as a prompt does: inside a line, or in a full-screen program. */
bool transcript_may_prompt(const struct transcript *transcript);

/* Whether there is any output since the last transcript_take() or transcript_reset_search(). */
bool transcript_has_news(const struct transcript *transcript);

/*
 * Whether the newest of that output has this text, or a full screen has it after that output. The
 * echo of a typed line does not count, unless the whole line is wanted.
 */
bool transcript_has(struct transcript *transcript, const char *wanted);
void transcript_reset_search(struct transcript *transcript);

/* Whether the lines for transcript_take() have this text. False while an echo is expected. */
bool transcript_has_settled(struct transcript *transcript, const char *wanted);

/* Call after transcript_reset_search(), with what is typed into a terminal. */
void transcript_expect_echo(struct transcript *transcript, const char *text, size_t len);

/* Moves the text to `out`, and adds to `notes` a line on any emulation that failed. True if cut. */
bool transcript_take(struct transcript *transcript, struct buf *out, struct buf *notes);
