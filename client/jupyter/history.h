/* The cells that this kernel has run, in any language, for `history_request`. */
#pragma once

#include <sys/queue.h>

#include "client/jupyter/channels.h"

/* Set up with TAILQ_INIT(&history->cells), and zeros. */
struct history {
	TAILQ_HEAD(past_cells, past_cell) cells;
	size_t bytes;
};

void history_add(struct history *history, int64_t count, const struct json *code);

/* Sets the text of the latest cell's result. */
void history_note_result(struct history *history, const struct json *text);

/* Writes the member `history` of the reply to a request with that content. */
void history_put(const struct history *history, const struct json *content, struct buf *out);

void history_free(struct history *history);
