#include "protocol/capture.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/utf8.h"
#include "protocol/json_write.h"

void
tail_trim(struct tail *tail)
{
	if (tail->chars <= tail->limit)
		return;
	size_t excess = tail->chars - tail->limit;
	bool ascii = tail->chars == tail->text.len;

	buf_consume(&tail->text,
	            ascii ? excess : utf8_offset(tail->text.data, tail->text.len, excess));
	tail->chars = tail->limit;
}

void
tail_add(struct tail *tail, const char *text, size_t len, size_t chars)
{
	if (tail->limit == 0)
		return;
	if (chars > tail->limit) {
		size_t skipped =
		    chars == len ? len - tail->limit : utf8_offset(text, len, chars - tail->limit);

		buf_truncate(&tail->text, 0);
		buf_add(&tail->text, text + skipped, len - skipped);
		tail->chars = tail->limit;
		return;
	}
	buf_add(&tail->text, text, len);
	tail->chars += chars;
	if (tail->chars > 2 * tail->limit)
		tail_trim(tail);
}

void
tail_clear(struct tail *tail)
{
	buf_free(&tail->text);
	tail->chars = 0;
}

void
capture_init(struct capture *capture, size_t max_chars, enum truncation truncation)
{
	size_t head_limit = truncation == TRUNCATE_END ? max_chars : max_chars * 2 / 5;

	*capture = (struct capture){
	    .truncation = truncation,
	    .head_limit = head_limit,
	    .tail.limit = max_chars - head_limit,
	};
}

size_t
capture_add(struct capture *capture, const char *text, size_t len)
{
	size_t chars = utf8_count(text, len);
	size_t room = capture->head_limit - MIN(capture->chars, capture->head_limit);

	capture->chars += chars;
	if (chars <= room) {
		buf_add(&capture->head, text, len);
		return chars;
	}
	size_t split = utf8_offset(text, len, room);
	buf_add(&capture->head, text, split);
	tail_add(&capture->tail, text + split, len - split, chars - room);
	return chars;
}

uint64_t
capture_omitted(const struct capture *capture)
{
	return capture->chars - MIN(capture->chars, capture->head_limit + capture->tail.limit);
}

static void
emit(struct capture *capture, struct buf *out, void (*add)(struct buf *, const void *, size_t))
{
	uint64_t omitted = capture_omitted(capture);
	char marker[64];
	int marker_len = 0;

	if (omitted > 0 && capture->truncation == TRUNCATE_END)
		marker_len = snprintf(marker, sizeof(marker), "\n... (output truncated)");
	else if (omitted > 0)
		marker_len = snprintf(marker, sizeof(marker),
		                      "\n... (%" PRIu64 " characters omitted) ...\n", omitted);
	tail_trim(&capture->tail);
	add(out, capture->head.data, capture->head.len);
	add(out, marker, marker_len);
	add(out, capture->tail.text.data, capture->tail.text.len);
}

void
capture_render(struct capture *capture, struct buf *out)
{
	emit(capture, out, buf_add);
}

void
capture_put(struct capture *capture, struct buf *out, const char *key)
{
	json_open(out, key, '"');
	emit(capture, out, json_add_escaped);
	json_close(out, '"');
}

void
capture_clear(struct capture *capture)
{
	buf_free(&capture->head);
	tail_clear(&capture->tail);
	capture->chars = 0;
}
