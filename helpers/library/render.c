#include "helpers/library/render.h"

#include "protocol/json_write.h"

#define HEADING_LEVELS 6

void
render_item_ref(struct buf *out, const char *key, size_t item)
{
	json_open(out, key, '"');
	buf_printf(out, "#/items/%zu", item);
	json_close(out, '"');
}

void
render_chunk_id(struct buf *out, const char *key, const char *id, size_t chunk)
{
	json_open(out, key, '"');
	buf_printf(out, "%s:%zu", id, chunk);
	json_close(out, '"');
}

static void
put_text(struct buf *out, const char *key, const struct outline *outline, const struct item *item)
{
	json_put_text(out, key, outline->body.data + item->start, item->end - item->start);
}

void
render_items(const struct outline *outline, const char *id, struct buf *out)
{
	struct buf line = {0};

	for (size_t i = 0; i < outline->item_count; i++) {
		const struct item *item = &outline->items[i];

		json_open(&line, NULL, '{');
		render_item_ref(&line, "self_ref", i);
		json_put_string(&line, "label", label_name(item->label));
		put_text(&line, "text", outline, item);
		json_put_raw(&line, "page_numbers", "[]", 2);
		json_open(&line, "chunk_ids", '[');
		for (size_t chunk = item->first_chunk; chunk <= item->last_chunk; chunk++)
			render_chunk_id(&line, NULL, id, chunk);
		buf_add_string(&line, "]}\n");
		buf_add(out, line.data, line.len);
		buf_truncate(&line, 0);
	}
	buf_free(&line);
}

static void
close_heading(struct buf *out, size_t first, size_t end)
{
	json_close(out, ']');
	json_open(out, "item_range", '[');
	json_put_integer(out, NULL, (int64_t)first);
	json_put_integer(out, NULL, (int64_t)end);
	buf_add_string(out, "]}");
}

void
render_toc(const struct outline *outline, struct buf *out)
{
	size_t open[HEADING_LEVELS], depth = 0;

	json_open(out, NULL, '{');
	json_open(out, "tree", '[');
	for (size_t i = 0; i < outline->item_count; i++) {
		const struct item *item = &outline->items[i];

		if (item->label != LABEL_HEADING)
			continue;
		while (depth > 0 && outline->items[open[depth - 1]].level >= item->level)
			close_heading(out, open[--depth], i);
		open[depth++] = i;
		json_open(out, NULL, '{');
		render_item_ref(out, "self_ref", i);
		put_text(out, "title", outline, item);
		json_put_integer(out, "level", item->level);
		json_open(out, "children", '[');
	}
	while (depth > 0)
		close_heading(out, open[--depth], outline->item_count);
	buf_add_string(out, "]}\n");
}
