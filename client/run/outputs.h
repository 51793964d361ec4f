/* The outputs of a notebook's cell, gathered from its frames and its response. */
#pragma once

#include "client/console.h"
#include "protocol/json.h"

/*
 * The displays of a whole notebook, by `display_id`. All zeros is empty. The index must not move,
 * and is empty again when all the outputs are freed.
 */
struct display_index {
	void *tree;
};

/* All zeros is empty. */
struct outputs {
	struct output *first, *last;
	bool clear_at_next;
};

void outputs_add_text(struct outputs *outputs, enum std_stream stream, const char *text,
                      size_t len);

/* A line of Cellar's own, on the cell's stderr. */
void outputs_add_note(struct outputs *outputs, const char *note);

/*
 * Every display in `index` with the same `display_id` then shows what this display does. An update
 * adds no output, except a note if its content was lost.
 */
void outputs_add_display(struct outputs *outputs, struct display_index *index,
                         const struct json *display);

/* Takes a `display`, `clear_output`, `result` or `traceback` frame. */
void outputs_add_frame(struct outputs *outputs, struct display_index *index,
                       const struct json *frame, int64_t execution_count);

/* Adds the result and the error, if there are any. */
void outputs_add_outcome(struct outputs *outputs, const struct json *response,
                         int64_t execution_count);

/* Adds the error of a cell whose response never came. */
void outputs_add_unfinished(struct outputs *outputs, const char *cause);

/* Writes the list, as json_write.h does. */
void outputs_put(const struct outputs *outputs, struct buf *out, const char *key);
void outputs_free(struct outputs *outputs);

/* Writes a text as a list of lines, which gives smaller diffs. */
void notebook_put_lines(struct buf *out, const char *key, const char *text, size_t len,
                        bool keep_newlines);
