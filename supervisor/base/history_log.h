/*
 * A history of cells within fixed bounds. Each cell is one line of JSON: see `history` in
 * cellar-protocol(7). The lines are held in blocks, which copies of a history share. A block that
 * is shared never changes.
 */
#pragma once

#include <stdint.h>

#include "protocol/json.h"

#define HISTORY_OUTPUT_BYTES (8 * MIB) /* of the newest cells, which keep their outputs */
#define HISTORY_BYTES (16 * MIB)       /* past this, the oldest cells are forgotten */

/* All zeros is empty. */
struct history_log {
	int64_t forgotten; /* how many of the oldest cells were dropped */

	/* The rest is private. */
	struct history_block **blocks;
	size_t count, bytes;
	size_t stripped_count, stripped_bytes; /* of the first blocks, which have no outputs */
};

/* Valid until the history next changes. */
struct history_cursor {
	int64_t number;   /* of the cell, counting forgotten cells too */
	const char *line; /* NULL at the end */
	size_t len;       /* without the newline */

	size_t block, offset; /* private */
};

/* Adds a cell, given as a JSON object with no newline, and makes room for it. */
void history_log_add(struct history_log *log, const char *line, size_t len);

/* `copy` must be empty. From now on the two change separately. */
void history_log_share(struct history_log *copy, const struct history_log *log);

/* The stored form: all the lines, as one JSON string. Loading replaces the history. */
void history_log_put(const struct history_log *log, struct buf *out, const char *key);
void history_log_load(struct history_log *log, const char *text, size_t len);

/* The first cell that is kept, from that number on; and the cell after a cursor's. */
struct history_cursor history_log_seek(const struct history_log *log, int64_t number);
void history_log_next(const struct history_log *log, struct history_cursor *cursor);

/* A cell, with its `displays` and `result_data` opaque; or NULL if the line is not JSON. */
struct json *history_log_parse(const char *line, size_t len);

/* Leaves the history empty. */
void history_log_free(struct history_log *log);
