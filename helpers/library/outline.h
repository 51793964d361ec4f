/* A document as items, which are its blocks of text, and as chunks, which are what is searched. */
#pragma once

#include "common/buf.h"

#define MAX_ITEMS 1000000
#define CHUNK_BYTES 1000

/* These letters are stored. */
enum label {
	LABEL_HEADING = 'h',
	LABEL_PARAGRAPH = 'p',
	LABEL_LIST_ITEM = 'l',
	LABEL_CODE = 'c',
	LABEL_TABLE = 't',
};

struct item {
	enum label label;
	unsigned level;    /* of a heading */
	size_t start, end; /* in `body` */
	size_t first_chunk, last_chunk;
};

/* Chunks cover `body` without gaps. None crosses from one section to the next. */
struct chunk {
	size_t start, end;
	size_t first_item, last_item;
	size_t section;
};

/* All zeros is an empty outline. */
struct outline {
	struct buf body; /* the items' texts, with a blank line after each */
	struct item *items;
	struct chunk *chunks;
	size_t item_count, chunk_count;
};

const char *label_name(enum label label);

/* Adds nothing for a blank text. These two give false past MAX_ITEMS. */
bool outline_add(struct outline *outline, enum label label, unsigned level, const char *text,
                 size_t len);

/* Blank lines divide plain text into paragraphs. */
bool outline_add_plain(struct outline *outline, const char *text, size_t len);

/* Call after the last item is added. */
void outline_make_chunks(struct outline *outline);

void outline_free(struct outline *outline);
