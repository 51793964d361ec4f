#include "protocol/undo_cell.h"

#include <ctype.h>
#include <string.h>

#include "common/macros.h"

#define MAGIC "%undo"
#define FILES "--files"

static void
strip(const char **start, const char **end)
{
	while (*start < *end && isspace((unsigned char)**start))
		++*start;
	while (*start < *end && isspace((unsigned char)(*end)[-1]))
		--*end;
}

const char *
cell_first_line(const char *code, size_t len, size_t *line_len)
{
	for (size_t at = 0; at < len;) {
		const char *start = code + at, *end = memchr(start, '\n', len - at) ?: code + len;

		at = end - code + 1;
		strip(&start, &end);
		if (start < end && *start != '#') {
			*line_len = end - start;
			return start;
		}
	}
	return NULL;
}

bool
undo_count_parse(const char *word, size_t len, unsigned *count)
{
	*count = 0;
	for (size_t i = 0; i < len; i++)
		if (!isdigit((unsigned char)word[i]) ||
		    (*count = *count * 10 + (word[i] - '0')) > MAX_UNDO_STEPS)
			return false;
	return len > 0;
}

static bool
parse_words(const char *start, const char *end, struct undo_cell *cell)
{
	bool has_count = false;

	for (strip(&start, &end); start < end; strip(&start, &end)) {
		size_t len = 0;

		while (start + len < end && !isspace((unsigned char)start[len]))
			len++;
		if (!cell->has_files && len == strlen(FILES) && memcmp(start, FILES, len) == 0)
			cell->has_files = true;
		else if (!has_count && undo_count_parse(start, len, &cell->count) &&
		         cell->count > 0)
			has_count = true;
		else
			return false;
		start += len;
	}
	return true;
}

bool
undo_cell_parse(const char *code, size_t len, struct undo_cell *cell, struct buf *why)
{
	size_t line_len, next_len;
	const char *line = cell_first_line(code, len, &line_len);

	if (!line || line_len < strlen(MAGIC) || memcmp(line, MAGIC, strlen(MAGIC)) != 0)
		return false;
	const char *rest = line + line_len, *start = line + strlen(MAGIC);
	const char *end = memchr(start, '#', rest - start) ?: rest;

	if (start < end && !isspace((unsigned char)*start))
		return false;
	*cell = (struct undo_cell){.count = 1};
	if (cell_first_line(rest, code + len - rest, &next_len)) {
		cell->count = 0;
		buf_add_string(why, MAGIC " has to be the only line of its cell, but for comments");
	} else if (!parse_words(start, end, cell)) {
		cell->count = 0;
		buf_printf(
		    why, "%s takes only a number of cells from 1 to %d, and " FILES ", as in %s 3",
		    MAGIC, MAX_UNDO_STEPS, MAGIC);
	}
	return true;
}

unsigned
undo_cell_count(const char *code, size_t len)
{
	struct buf why = {0};
	struct undo_cell cell = {0};

	undo_cell_parse(code, len, &cell, &why);
	buf_free(&why);
	return cell.count;
}
