#include "protocol/lines.h"

#include <string.h>

static void
forget_last_line(struct line_reader *reader)
{
	if (!reader->complete)
		return;
	buf_clear(&reader->partial);
	envelope_reset(&reader->envelope);
	reader->len = 0;
	reader->ends_in_cr = reader->has_content = reader->over_cap = reader->complete = false;
}

static void
note(struct line_reader *reader, const char *text, size_t len)
{
	for (size_t i = 0; i < len && !reader->has_content; i++)
		reader->has_content = text[i] != ' ' && text[i] != '\t' && text[i] != '\r';
	if (len > 0)
		reader->ends_in_cr = text[len - 1] == '\r';
	reader->len += len;
	reader->over_cap |= reader->len - reader->ends_in_cr > reader->cap;
	envelope_scan(&reader->envelope, text, len);
}

static bool
complete(struct line_reader *reader, const char *text, struct line *line)
{
	reader->complete = true;
	line->text = reader->over_cap ? NULL : text;
	line->len = reader->len - reader->ends_in_cr;
	line->envelope = &reader->envelope;
	return reader->has_content;
}

bool
line_reader_next(struct line_reader *reader, const char **data, size_t *len, struct line *line)
{
	for (forget_last_line(reader); *len > 0; forget_last_line(reader)) {
		const char *text = *data, *newline = memchr(text, '\n', *len);
		size_t part = newline ? (size_t)(newline - text) : *len;
		bool whole = newline && reader->len == 0;

		*data += part + (newline != NULL);
		*len -= part + (newline != NULL);
		note(reader, text, part);
		if (reader->over_cap)
			buf_free(&reader->partial);
		else if (!whole)
			buf_add(&reader->partial, text, part);
		if (newline && complete(reader, whole ? text : reader->partial.data, line))
			return true;
	}
	return false;
}

bool
line_reader_end(struct line_reader *reader, struct line *line)
{
	forget_last_line(reader);
	return complete(reader, reader->partial.data, line);
}

void
line_reader_free(struct line_reader *reader)
{
	buf_free(&reader->partial);
	envelope_free(&reader->envelope);
}
