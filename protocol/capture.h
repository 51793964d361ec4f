/* Keeps a text of any length within a cap in characters, in memory proportional to the cap. */
#pragma once

#include <stdint.h>

#include "common/buf.h"

enum truncation {
	TRUNCATE_MIDDLE, /* keeps the first 40%, and the rest from the end */
	TRUNCATE_END,
};

/* The newest `limit` characters of a text. Set `limit`; the rest starts as zeros. */
struct tail {
	size_t limit;
	struct buf text;
	size_t chars;
};

/* Takes valid UTF-8 and its count of characters. */
void tail_add(struct tail *tail, const char *text, size_t len, size_t chars);

/* Makes `text` and `chars` exact. Until then they may hold up to twice the limit. */
void tail_trim(struct tail *tail);
void tail_clear(struct tail *tail);

struct capture {
	enum truncation truncation;
	size_t head_limit;
	struct buf head;
	struct tail tail;
	uint64_t chars; /* the count added, including those dropped */
};

void capture_init(struct capture *capture, size_t max_chars, enum truncation truncation);

/* Takes valid UTF-8, and returns its count of characters. */
size_t capture_add(struct capture *capture, const char *text, size_t len);

uint64_t capture_omitted(const struct capture *capture);

/* Append the text, with a marker where it was cut: as plain text, or as a JSON member. */
void capture_render(struct capture *capture, struct buf *out);
void capture_put(struct capture *capture, struct buf *out, const char *key);

/* Empties the capture for another text, and frees its memory. */
void capture_clear(struct capture *capture);
