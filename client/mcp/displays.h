/* A cell's displays as a notebook would leave them, each as an image or else as text. */
#pragma once

#include "protocol/json.h"

/* Past either limit, the oldest displays are dropped. */
#define MAX_DISPLAYS 256
#define MAX_IMAGES 16

/* Set `max_chars`, for each text; the rest starts as zeros. */
struct displays {
	size_t max_chars;

	struct display {
		char *display_id;
		const char *image_type; /* NULL for text */
		struct buf content;
		size_t omitted; /* characters cut from a text */
	} * items;
	size_t count, dropped;
	bool clears_next;
};

struct displays_size {
	size_t displays, images;
	size_t chars, omitted; /* of the texts, with headings; and cut from them */
	size_t image_bytes;    /* in base64 */
};

/* Takes a `display` or a `clear_output` frame. */
void displays_take(struct displays *displays, const struct json *frame);

/* Takes a cell's response, whose `result_data` may add an image or a note to its text. */
void displays_take_result(struct displays *displays, const struct json *response);

void displays_take_image(struct displays *displays, const struct json *base64);

/* Keeps the newest images that fit in `bytes`, and names each of the others in a line of `notes`.
 */
void displays_fit_images(struct displays *displays, size_t bytes, struct buf *notes);

struct displays_size displays_measure(const struct displays *displays);
void displays_add_text(const struct displays *displays, struct buf *text);
void displays_put_images(struct displays *displays, struct buf *content);
void displays_free(struct displays *displays);

/*
 * The MIME type that the first bytes show: PNG, JPEG, GIF or WebP. Otherwise NULL. A bad image
 * could make a model's host refuse the whole reply.
 */
const char *image_type(const struct buf *bytes);
