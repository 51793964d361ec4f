/*
 * Replaces one piece of a text, and keeps the text's line ends.
 *
 * A line ends in LF or CRLF, or in CR if the text has no LF. `old` must occur once as it is given,
 * or, if it does not occur so, once with all line ends taken as equal. Lines that are replaced
 * pass their ends to the new lines, in order, and further lines end as the line that they go into.
 * `new` is taken as given if the text has no line end, or if only line ends set it apart from
 * `old`.
 */
#pragma once

#include "common/buf.h"

struct span {
	const char *data;
	size_t len;
};

enum edit_outcome {
	EDIT_DONE,
	EDIT_NOT_FOUND,
	EDIT_AMBIGUOUS, /* matches that overlap count as two */
};

/* Appends the whole edited text to `out`. `old` is not empty. */
enum edit_outcome edit_text(struct span text, struct span old, struct span new, struct buf *out);
