/*
 * Cuts a stream of bytes into frames, with the same result however the stream arrives. Blank lines
 * are dropped, and so is the CR of a CRLF. A line over the cap is measured, but not stored.
 */
#pragma once

#include "protocol/envelope.h"

/* Valid until the reader is next used, and only while the bytes given to the reader are valid. */
struct line {
	const char *text; /* NULL if the line was over the cap */
	size_t len;
	struct envelope *envelope;
};

/* Set `cap`, which may change at any time; the rest starts as zeros. */
struct line_reader {
	size_t cap;

	struct buf partial;
	struct envelope envelope;
	size_t len;
	bool ends_in_cr, has_content, over_cap, complete;
};

/* Consumes from *data and *len up to the end of a line. False if they ran out first. */
bool line_reader_next(struct line_reader *reader, const char **data, size_t *len,
                      struct line *line);

/* At the end of the stream, gives a last line that had no newline. */
bool line_reader_end(struct line_reader *reader, struct line *line);

void line_reader_free(struct line_reader *reader);
