#include "helpers/files/edit.h"

#include <string.h>

struct edit {
	struct span text;
	bool cr_ends_lines;
	struct buf old, new; /* normalized: each line ends in LF */
	size_t start, end;   /* the part of the text to replace */
};

static struct span
slice(struct span span, size_t start, size_t end)
{
	return (struct span){span.data + start, end - start};
}

static struct span
span_of(struct buf *buf)
{
	return (struct span){buf_string(buf), buf->len};
}

static bool
equal(struct span a, struct span b)
{
	return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

static bool
is_crlf(struct span span, size_t at)
{
	return at + 1 < span.len && span.data[at] == '\r' && span.data[at + 1] == '\n';
}

/* The first line end from `at` on. If there is none, an empty span at the end. */
static struct span
next_line_end(const struct edit *edit, struct span span, size_t at)
{
	for (; at < span.len; at++) {
		if (is_crlf(span, at))
			return slice(span, at, at + 2);
		if (span.data[at] == '\n' || (span.data[at] == '\r' && edit->cr_ends_lines))
			return slice(span, at, at + 1);
	}
	return slice(span, at, at);
}

/* Empty if the text has none. */
static struct span
last_line_end(const struct edit *edit)
{
	struct span text = edit->text;
	const char *last = memrchr(text.data, edit->cr_ends_lines ? '\r' : '\n', text.len);
	size_t at = last ? (size_t)(last - text.data) : text.len;

	return next_line_end(edit, text, at - (at > 0 && is_crlf(text, at - 1)));
}

static void
normalize(const struct edit *edit, struct span span, struct buf *out)
{
	for (size_t at = 0; at < span.len;) {
		struct span end = next_line_end(edit, span, at);

		buf_add(out, span.data + at, end.data - (span.data + at));
		if (end.len > 0)
			buf_add_char(out, '\n');
		at = end.data + end.len - span.data;
	}
}

/* Where in `span` its first `count` normalized bytes end. */
static size_t
original_offset(struct span span, size_t count)
{
	size_t at = 0;

	for (; count > 0; count--)
		at += is_crlf(span, at) ? 2 : 1;
	return at;
}

static enum edit_outcome
find_once(struct span text, struct span wanted, size_t *at)
{
	const char *match = memmem(text.data, text.len, wanted.data, wanted.len);

	if (!match)
		return EDIT_NOT_FOUND;
	*at = match - text.data;
	return memmem(match + 1, text.len - *at - 1, wanted.data, wanted.len) ? EDIT_AMBIGUOUS
	                                                                      : EDIT_DONE;
}

static enum edit_outcome
locate(struct edit *edit, struct span old)
{
	struct buf normalized = {0};
	size_t at = 0;
	enum edit_outcome outcome = find_once(edit->text, old, &at);

	if (outcome != EDIT_NOT_FOUND) {
		/* A match that begins with the LF of a CRLF takes the CR too. */
		edit->start = at - (at > 0 && is_crlf(edit->text, at - 1));
		edit->end = at + old.len;
		return outcome;
	}
	normalize(edit, edit->text, &normalized);
	if ((outcome = find_once(span_of(&normalized), span_of(&edit->old), &at)) == EDIT_DONE) {
		edit->start = original_offset(edit->text, at);
		edit->end = original_offset(edit->text, at + edit->old.len);
	}
	buf_free(&normalized);
	return outcome;
}

/* Trims the prefix and suffix that `old` and `new` share. Returns the rest of `new`. */
static struct span
narrow(struct edit *edit)
{
	struct span old = span_of(&edit->old), new = span_of(&edit->new);
	struct span match = slice(edit->text, edit->start, edit->end);
	size_t most = MIN(old.len, new.len), head = 0, tail = 0;

	while (head < most && old.data[head] == new.data[head])
		head++;
	while (head + tail < most && old.data[old.len - tail - 1] == new.data[new.len - tail - 1])
		tail++;
	edit->end = edit->start + original_offset(match, old.len - tail);
	edit->start += original_offset(match, head);
	return slice(new, head, new.len - tail);
}

static void
add_with_line_ends(const struct edit *edit, struct span lines, struct buf *out)
{
	struct span text = edit->text, last = last_line_end(edit);
	struct span next = next_line_end(edit, text, edit->start);

	for (size_t i = 0; i < lines.len; i++) {
		struct span end = next.len > 0 ? next : last;

		if (lines.data[i] != '\n') {
			buf_add_char(out, lines.data[i]);
			continue;
		}
		buf_add(out, end.data, end.len);
		if (next.data < text.data + edit->end)
			next = next_line_end(edit, text, next.data + next.len - text.data);
	}
}

enum edit_outcome
edit_text(struct span text, struct span old, struct span new, struct buf *out)
{
	struct edit edit = {.text = text, .cr_ends_lines = !memchr(text.data, '\n', text.len)};

	normalize(&edit, old, &edit.old);
	normalize(&edit, new, &edit.new);

	enum edit_outcome outcome = locate(&edit, old);

	if (outcome == EDIT_DONE) {
		bool as_given = last_line_end(&edit).len == 0 ||
		                (equal(span_of(&edit.old), span_of(&edit.new)) && !equal(old, new));
		struct span changed = as_given ? new : narrow(&edit);

		buf_add(out, text.data, edit.start);
		if (as_given)
			buf_add(out, changed.data, changed.len);
		else
			add_with_line_ends(&edit, changed, out);
		buf_add(out, text.data + edit.end, text.len - edit.end);
	}
	buf_free(&edit.old);
	buf_free(&edit.new);
	return outcome;
}
