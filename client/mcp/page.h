/*
 * As much of a run's output, from a cursor on, as one result has room for. What does not fit is
 * left for the next page, so the pages of a run hold each piece of its output once.
 */
#pragma once

#include "client/mcp/displays.h"

#define FIRST_CURSOR "start"

struct page {
	int64_t seq;   /* of the first frame that is not yet wholly taken */
	size_t offset; /* the characters of that frame that are taken */
	bool is_full;
	bool has_gaps; /* the supervisor skipped text past its own cap */

	struct displays *displays;
	struct displays_size shown;
	struct buf output, errors;
	size_t chars; /* in `output` and `errors` */
};

/* Displays go to `displays`, whose `max_chars` is the page's. NULL if the cursor is not the run's.
 */
struct page *page_new(const char *run, const char *cursor, struct displays *displays);
void page_free(struct page *page);

/* Takes a `stream`, `display` or `clear_output` frame, or the part that fits. */
void page_take(struct page *page, const struct json *frame);

/* Goes on from a later frame, unless the page is full. Says whether it did. */
bool page_skip_to(struct page *page, int64_t seq);

/* Renders `output` and `errors`. Says whether the response's result or error ends this page. */
bool page_finish(struct page *page, const struct json *response);

bool page_is_empty(const struct page *page);

/* Appends the cursor of the next page. */
void page_add_cursor(const struct page *page, const char *run, struct buf *out);
