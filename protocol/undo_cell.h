/*
 * The cell `%undo [COUNT] [--files]`, which the supervisor carries out itself. The syntax is the
 * same in every language, since they all begin a comment with #.
 */
#pragma once

#include "common/buf.h"

#define DEFAULT_UNDO_STEPS 8
#define MAX_UNDO_STEPS 64

struct undo_cell {
	unsigned count;
	bool has_files;
};

/*
 * Whether the cell's code begins with `%undo`. If so *cell is set, with a count of 0 if the cell is
 * malformed, which `why` then explains.
 */
bool undo_cell_parse(const char *code, size_t len, struct undo_cell *cell, struct buf *why);

/* Reads a number of steps, from 0 to MAX_UNDO_STEPS. */
bool undo_count_parse(const char *word, size_t len, unsigned *count);

/* The first line that is not blank or a comment, without the blanks around it; or NULL. */
const char *cell_first_line(const char *code, size_t len, size_t *line_len);

/* The steps that a `%undo` cell asks for: 0 for a malformed cell, or any other cell. */
unsigned undo_cell_count(const char *code, size_t len);
