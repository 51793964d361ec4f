#include "client/mcp/page.h"

#include <inttypes.h>
#include <string.h>

#include "client/mcp/reply.h"
#include "client/render.h"
#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/caps.h"

/* The rest is for headings and notes. */
#define MAX_PAGE_BYTES (MAX_CONTENT_BYTES - 16 * KIB)
#define MAX_CURSOR_DIGITS 15

/* Reads ":NUMBER", and moves past it. */
static bool
read_number(const char **at, int64_t *number)
{
	size_t digits = **at == ':' ? strspn(*at + 1, "0123456789") : 0;

	if (digits == 0 || digits > MAX_CURSOR_DIGITS)
		return false;
	*number = strtoll(*at + 1, NULL, 10);
	*at += 1 + digits;
	return true;
}

struct page *
page_new(const char *run, const char *cursor, struct displays *displays)
{
	int64_t seq = 0, offset = 0;

	if (strcmp(cursor, FIRST_CURSOR) != 0) {
		if (strncmp(cursor, run, strlen(run)) != 0)
			return NULL;
		cursor += strlen(run);
		if (!read_number(&cursor, &seq) || !read_number(&cursor, &offset) || *cursor)
			return NULL;
	}
	struct page *page = xcalloc(1, sizeof(*page));

	*page = (struct page){.seq = seq, .offset = (size_t)offset, .displays = displays};
	return page;
}

void
page_add_cursor(const struct page *page, const char *run, struct buf *out)
{
	buf_printf(out, "%s:%" PRId64 ":%zu", run, page->seq, page->offset);
}

void
page_free(struct page *page)
{
	if (!page)
		return;
	buf_free(&page->output);
	buf_free(&page->errors);
	free(page);
}

bool
page_is_empty(const struct page *page)
{
	return page->chars == 0 && page->shown.displays == 0;
}

/* The characters of output that fit beside the page's displays. */
static size_t
text_limit(const struct page *page)
{
	size_t bytes = MAX_PAGE_BYTES - MIN(page->shown.image_bytes, MAX_PAGE_BYTES);
	size_t chars = MIN(page->displays->max_chars, bytes / MAX_BYTES_PER_CHAR);

	return chars - MIN(page->shown.chars, chars);
}

/* An empty page takes anything, cut if need be, so that every page makes progress. */
static bool
has_room(const struct page *page, struct displays_size more)
{
	const struct displays_size *shown = &page->shown;
	size_t chars = page->chars + shown->chars + more.chars;
	size_t bytes = chars * MAX_BYTES_PER_CHAR + shown->image_bytes + more.image_bytes;

	return page_is_empty(page) ||
	       (chars <= page->displays->max_chars && bytes <= MAX_PAGE_BYTES &&
	        shown->images + more.images <= MAX_IMAGES &&
	        shown->displays + more.displays <= MAX_DISPLAYS);
}

/* Renders the first `len` bytes in place, and gives the characters of the whole. */
static size_t
render_start(struct buf *text, size_t len)
{
	struct buf rendered = {0};
	const char *raw = buf_string(text);

	render_bytes(&rendered, raw, len);
	buf_add(&rendered, raw + len, text->len - len);
	buf_free(text);
	*text = rendered;
	return utf8_count(buf_string(text), text->len);
}

/* What follows the last newline or carriage return may yet be changed by the next frame. */
static size_t
render_settled(struct buf *text)
{
	size_t len = text->len;

	while (len > 0 && text->data[len - 1] != '\n' && text->data[len - 1] != '\r')
		len--;
	return render_start(text, len > 0 ? len - 1 : 0);
}

/* Takes whole lines where it can. A progress bar's old states use no room. */
static void
take_text(struct page *page, struct buf *stream, const char *text, size_t len)
{
	size_t limit = text_limit(page);

	for (;;) {
		size_t fitting = utf8_offset(text, len, limit - MIN(page->chars, limit));
		const char *newline = memrchr(text, '\n', fitting);

		if (fitting < len && newline)
			fitting = (size_t)(newline + 1 - text);
		else if (fitting < len && 2 * page->chars >= limit)
			fitting = 0;

		size_t chars = utf8_count(text, fitting);

		buf_add(stream, text, fitting);
		page->chars += chars;
		page->offset += chars;
		if (fitting == len)
			return;
		text += fitting;
		len -= fitting;
		page->chars = render_settled(&page->output) + render_settled(&page->errors);
		if (2 * page->chars >= limit) {
			page->is_full = true;
			return;
		}
	}
}

static void
take_stream(struct page *page, const struct json *frame)
{
	const struct json *given = json_get(frame, "text");
	int64_t skipped = json_integer(json_get(frame, "skipped"), 0);
	bool is_stderr = json_equals(json_get(frame, "name"), "stderr");
	struct buf text = {0};

	if (skipped > 0)
		buf_printf(&text, "\n... (%" PRId64 " characters omitted) ...\n", skipped);
	if (json_is_text(given))
		buf_add(&text, json_string(given), json_length(given));

	const char *whole = buf_string(&text);
	size_t taken = utf8_offset(whole, text.len, page->offset);

	take_text(page, is_stderr ? &page->errors : &page->output, whole + taken, text.len - taken);
	page->has_gaps |= skipped > 0 && taken == 0 && page->offset > 0;
	buf_free(&text);
}

static void
take_display(struct page *page, const struct json *frame)
{
	struct displays alone = {.max_chars = page->displays->max_chars};

	displays_take(&alone, frame);
	page->is_full = alone.count > 0 && !has_room(page, displays_measure(&alone));
	displays_free(&alone);
	if (page->is_full)
		return;
	displays_take(page->displays, frame);
	page->shown = displays_measure(page->displays);
}

bool
page_skip_to(struct page *page, int64_t seq)
{
	if (page->is_full)
		return false;
	page->seq = seq;
	page->offset = 0;
	return true;
}

void
page_take(struct page *page, const struct json *frame)
{
	int64_t seq = json_integer(json_get(frame, "seq"), -1);

	if (page->is_full || seq < page->seq || seq == INT64_MAX)
		return;
	if (json_equals(json_get(frame, "type"), "stream"))
		take_stream(page, frame);
	else
		take_display(page, frame);
	page_skip_to(page, seq + 1);
}

bool
page_finish(struct page *page, const struct json *response)
{
	struct displays alone = {.max_chars = page->displays->max_chars};
	struct buf nothing = {0}, ending = {0};

	page->chars = render_start(&page->output, page->output.len) +
	              render_start(&page->errors, page->errors.len);
	if (page->is_full || json_equals(json_get(response, "state"), "running"))
		return false;
	displays_take_result(&alone, response);
	render_with_output(&ending, &nothing, &nothing, response);

	struct displays_size size = displays_measure(&alone);

	size.chars += utf8_count(buf_string(&ending), ending.len);
	page->is_full = (size.chars > 0 || size.displays > 0) && !has_room(page, size);
	displays_free(&alone);
	buf_free(&ending);
	return !page->is_full;
}
