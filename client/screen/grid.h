/*
 * The characters on one screen, and which rows a reader has not had. libvterm's own screen layer
 * keeps neither that, nor a cleared screen's text, nor before version 0.2 which lines wrapped.
 * Positions off the grid are ignored.
 */
#pragma once

#include <vterm.h>

#include "client/screen/wire.h"
#include "common/buf.h"

struct grid {
	struct buf *scrolled; /* gets unread rows as they leave; or NULL */
	VTermPos cursor;
	int first_unread;
	struct grid_row *rows[SCREEN_ROWS];
};

void grid_init(struct grid *grid, struct buf *scrolled);

/* These do what libvterm's callbacks of the same names ask. grid_scroll() takes whole rows. */
void grid_put_glyph(struct grid *grid, const VTermGlyphInfo *glyph, VTermPos at);
void grid_scroll(struct grid *grid, int top, int end, int downward);
void grid_move(struct grid *grid, VTermRect to, VTermRect from);
void grid_erase(struct grid *grid, VTermRect rect);

/* Appends the lines from the first that has changed since grid_mark_read(), with wraps undone. */
void grid_add_unread(const struct grid *grid, struct buf *out);
void grid_mark_read(struct grid *grid);

/* Appends where the cursor is, and then every row as it stands. */
void grid_add_whole(const struct grid *grid, struct buf *out);
