#include "client/screen/grid.h"

#include <string.h>

#include "common/alloc.h"
#include "common/utf8.h"

/* In the cell after a wide character. */
#define SECOND_HALF UINT32_MAX

struct grid_row {
	bool wraps; /* its line goes on in the next row */
	uint32_t cells[SCREEN_COLS][VTERM_MAX_CHARS_PER_CELL];
};

void
grid_init(struct grid *grid, struct buf *scrolled)
{
	*grid = (struct grid){.scrolled = scrolled};
	for (int row = 0; row < SCREEN_ROWS; row++)
		grid->rows[row] = xcalloc(1, sizeof(struct grid_row));
}

static bool
is_on_grid(VTermRect rect)
{
	return rect.start_row >= 0 && rect.start_row < rect.end_row &&
	       rect.end_row <= SCREEN_ROWS && rect.start_col >= 0 &&
	       rect.start_col < rect.end_col && rect.end_col <= SCREEN_COLS;
}

static void
mark_unread(struct grid *grid, int row)
{
	while (row > 0 && grid->rows[row - 1]->wraps)
		row--;
	grid->first_unread = MIN(grid->first_unread, row);
}

/* Without the cells at its end that are empty, or unless `keeps_spaces`, spaces. */
static int
width_of(const struct grid_row *row, bool keeps_spaces)
{
	int width = SCREEN_COLS;

	while (width > 0 && (row->cells[width - 1][0] == 0 ||
	                     (row->cells[width - 1][0] == ' ' && !keeps_spaces)))
		width--;
	return width;
}

static void
add_cells(const struct grid_row *row, int width, struct buf *out)
{
	for (int col = 0; col < width; col++) {
		const uint32_t *chars = row->cells[col];

		if (chars[0] == 0)
			buf_add_char(out, ' ');
		for (int i = 0; i < VTERM_MAX_CHARS_PER_CELL && chars[i] && *chars != SECOND_HALF;
		     i++)
			utf8_add(out, chars[i]);
	}
}

static void
add_lines(const struct grid *grid, int end, struct buf *out)
{
	for (int i = grid->first_unread; i < end; i++) {
		const struct grid_row *row = grid->rows[i];

		add_cells(row, width_of(row, row->wraps), out);
		if (!row->wraps)
			buf_add_char(out, '\n');
	}
}

/* The row after the last that has text, or that is above `least`. */
static int
end_of_text(const struct grid *grid, int least)
{
	int end = SCREEN_ROWS;

	while (end > MAX(least, 0) && width_of(grid->rows[end - 1], false) == 0)
		end--;
	return end;
}

void
grid_put_glyph(struct grid *grid, const VTermGlyphInfo *glyph, VTermPos at)
{
	if (!is_on_grid((VTermRect){at.row, at.row + 1, at.col, at.col + glyph->width}))
		return;
	struct grid_row *row = grid->rows[at.row];

	/* Any other way from the last column to the first moves the cursor before it writes. */
	if (at.col == 0 && at.row > 0 && grid->cursor.col == SCREEN_COLS - 1)
		grid->rows[at.row - 1]->wraps = true;
	memset(row->cells[at.col], 0, sizeof(row->cells[0]));
	for (int i = 0; i < VTERM_MAX_CHARS_PER_CELL && glyph->chars[i]; i++)
		row->cells[at.col][i] = glyph->chars[i];
	for (int i = 1; i < glyph->width; i++)
		row->cells[at.col + i][0] = SECOND_HALF;
	grid->cursor = (VTermPos){at.row, MIN(at.col + glyph->width, SCREEN_COLS - 1)};
	mark_unread(grid, at.row);
}

void
grid_scroll(struct grid *grid, int top, int end, int downward)
{
	int height = end - top, count = MIN(abs(downward), height);
	struct grid_row *before[SCREEN_ROWS];

	if (!is_on_grid((VTermRect){top, end, 0, SCREEN_COLS}))
		return;
	if (top == 0 && downward > 0 && grid->scrolled) {
		add_lines(grid, count, grid->scrolled);
		grid->first_unread = MAX(MIN(grid->first_unread, end) - count, 0);
	} else {
		mark_unread(grid, top);
	}
	memcpy(before, grid->rows, sizeof(before));
	for (int i = 0; i < height; i++) {
		int from = downward > 0 ? i + count : i - count;

		grid->rows[top + i] = before[top + (from + height) % height];
		if (from < 0 || from >= height)
			*grid->rows[top + i] = (struct grid_row){0};
	}
}

void
grid_move(struct grid *grid, VTermRect to, VTermRect from)
{
	int height = to.end_row - to.start_row, width = to.end_col - to.start_col;

	from.end_row = from.start_row + height;
	from.end_col = from.start_col + width;
	if (!is_on_grid(to) || !is_on_grid(from))
		return;
	for (int step = 0; step < height; step++) {
		int i = to.start_row <= from.start_row ? step : height - 1 - step;
		struct grid_row *row = grid->rows[to.start_row + i];

		memmove(row->cells[to.start_col],
		        grid->rows[from.start_row + i]->cells[from.start_col],
		        width * sizeof(row->cells[0]));
	}
	mark_unread(grid, to.start_row);
}

void
grid_erase(struct grid *grid, VTermRect rect)
{
	if (!is_on_grid(rect))
		return;
	int width = rect.end_col - rect.start_col;

	if (grid->scrolled && width == SCREEN_COLS && rect.end_row - rect.start_row == SCREEN_ROWS)
		add_lines(grid, end_of_text(grid, 0), grid->scrolled);
	for (int i = rect.start_row; i < rect.end_row; i++) {
		struct grid_row *row = grid->rows[i];

		memset(row->cells[rect.start_col], 0, width * sizeof(row->cells[0]));
		row->wraps &= rect.end_col < SCREEN_COLS;
	}
	mark_unread(grid, rect.start_row);
}

void
grid_add_unread(const struct grid *grid, struct buf *out)
{
	add_lines(grid, end_of_text(grid, 0), out);
}

void
grid_mark_read(struct grid *grid)
{
	grid->first_unread = end_of_text(grid, grid->cursor.row);
}

void
grid_add_whole(const struct grid *grid, struct buf *out)
{
	int cursor_row = MAX(MIN(grid->cursor.row, SCREEN_ROWS - 1), 0), end = end_of_text(grid, 0);
	const struct grid_row *current = grid->rows[cursor_row];

	buf_printf(out, "[the whole screen; the cursor is at row %d, column %d, in \"",
	           cursor_row + 1, grid->cursor.col + 1);
	add_cells(current, width_of(current, false), out);
	buf_add_string(out, "\"]\n");
	for (int i = 0; i < end; i++) {
		add_cells(grid->rows[i], width_of(grid->rows[i], false), out);
		buf_add_char(out, '\n');
	}
}
