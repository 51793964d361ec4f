/*
 * The state of a notebook's widgets, gathered from `comm` frames as a page would keep it, so that
 * the saved notebook shows them without a kernel.
 */
#pragma once

#include "client/run/outputs.h"

/* All zeros is empty. */
struct widgets {
	void *by_id; /* for tsearch(3) */
	struct widget *first, *last;
	struct widget *capturing; /* the innermost Output widget that is entered */
};

void widgets_take_frame(struct widgets *widgets, const struct json *frame);

/* The outputs of the Output widget that captures the cell with that count; or NULL. */
struct outputs *widgets_outputs(struct widgets *widgets, int64_t count);

/* Writes the value of a notebook's `metadata.widgets`, as json_write.h does. */
void widgets_put(const struct widgets *widgets, struct buf *out, const char *key);
void widgets_free(struct widgets *widgets);
