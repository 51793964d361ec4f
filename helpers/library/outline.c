#include "helpers/library/outline.h"

#include <ctype.h>
#include <string.h>

#include "common/alloc.h"

const char *
label_name(enum label label)
{
	switch (label) {
	case LABEL_HEADING:
		return "heading";
	case LABEL_LIST_ITEM:
		return "list_item";
	case LABEL_CODE:
		return "code";
	case LABEL_TABLE:
		return "table";
	default:
		return "paragraph";
	}
}

bool
outline_add(struct outline *outline, enum label label, unsigned level, const char *text, size_t len)
{
	struct buf *body = &outline->body;

	while (len > 0 && isspace((unsigned char)text[len - 1]))
		len--;
	for (; len > 0 && *text == '\n'; len--)
		text++;
	if (len == 0)
		return true;
	if (outline->item_count == MAX_ITEMS)
		return false;
	outline->items = xgrow(outline->items, outline->item_count, sizeof(struct item));
	outline->items[outline->item_count++] =
	    (struct item){label, level, .start = body->len, .end = body->len + len};
	buf_add(body, text, len);
	buf_add_string(body, "\n\n");
	return true;
}

bool
outline_add_plain(struct outline *outline, const char *text, size_t len)
{
	size_t start = 0;
	bool is_blank = true;

	for (size_t i = 0; i < len; i++) {
		if (text[i] != '\n') {
			is_blank = is_blank && isspace((unsigned char)text[i]);
			continue;
		}
		if (is_blank) {
			if (!outline_add(outline, LABEL_PARAGRAPH, 0, text + start, i - start))
				return false;
			start = i + 1;
		}
		is_blank = true;
	}
	return outline_add(outline, LABEL_PARAGRAPH, 0, text + start, len - start);
}

/* Where to cut a text that is too long: after a line, or else a word, or else a character. */
static size_t
find_cut(const char *text)
{
	const char *half = text + CHUNK_BYTES / 2;
	const char *cut =
	    memrchr(half, '\n', CHUNK_BYTES / 2) ?: memrchr(half, ' ', CHUNK_BYTES / 2);
	size_t len = CHUNK_BYTES;

	if (cut)
		return cut + 1 - text;
	while ((text[len] & 0xc0) == 0x80)
		len--;
	return len;
}

static struct chunk *
begin_chunk(struct outline *outline, size_t start, size_t item, size_t section)
{
	outline->chunks = xgrow(outline->chunks, outline->chunk_count, sizeof(struct chunk));
	outline->chunks[outline->chunk_count] = (struct chunk){start, start, item, item, section};
	return &outline->chunks[outline->chunk_count++];
}

/* A heading stays with the start of the next item, even if that item must then be cut. */
static bool
has_room(const struct chunk *chunk, const struct item *item, bool follows_heading)
{
	return item->end - chunk->start <= CHUNK_BYTES ||
	       (follows_heading && item->start - chunk->start < CHUNK_BYTES / 2);
}

void
outline_make_chunks(struct outline *outline)
{
	struct chunk *chunk = NULL;
	size_t section = 0;

	for (size_t i = 0; i < outline->item_count; i++) {
		struct item *item = &outline->items[i];
		bool follows_heading = i > 0 && item[-1].label == LABEL_HEADING;

		/* A heading that is directly followed by a heading is no section of its own. */
		section += item->label == LABEL_HEADING && !follows_heading;
		if (!chunk || chunk->section != section || !has_room(chunk, item, follows_heading))
			chunk = begin_chunk(outline, item->start, i, section);
		item->first_chunk = outline->chunk_count - 1;
		chunk->last_item = i;
		while (item->end - chunk->start > CHUNK_BYTES) {
			chunk->end = chunk->start + find_cut(outline->body.data + chunk->start);
			chunk = begin_chunk(outline, chunk->end, i, section);
		}
		chunk->end = item->end + strlen("\n\n");
		item->last_chunk = outline->chunk_count - 1;
	}
}

void
outline_free(struct outline *outline)
{
	buf_free(&outline->body);
	free(outline->items);
	free(outline->chunks);
}
