/* The JSON files of a document's folder, and the names by which they refer to its parts. */
#pragma once

#include "helpers/library/outline.h"

void render_items(const struct outline *outline, const char *id, struct buf *out);
void render_toc(const struct outline *outline, struct buf *out);

/* As json_write.h does. */
void render_item_ref(struct buf *out, const char *key, size_t item);
void render_chunk_id(struct buf *out, const char *key, const char *id, size_t chunk);
