#include "client/run/nbformat3.h"

#include <string.h>

#include "client/response.h"
#include "client/run/object.h"
#include "client/run/plan.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

#define DEEPEST_HEADING 6

static const char *
mime_type(const char *key)
{
	static const char *const types[][2] = {
	    {"text", "text/plain"},
	    {"html", "text/html"},
	    {"latex", "text/latex"},
	    {"svg", "image/svg+xml"},
	    {"png", "image/png"},
	    {"jpeg", "image/jpeg"},
	    {"pdf", "application/pdf"},
	    {"json", "application/json"},
	    {"javascript", "application/javascript"},
	};

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (strcmp(key, types[i][0]) == 0)
			return types[i][1];
	return key;
}

/* The earliest files have lines without their newlines. False if the value is not text. */
static bool
join_lines(const struct json *value, struct buf *text)
{
	const char *first = json_string(json_first(value)) ?: "";
	bool has_newlines = ends_with(first, "\n") || ends_with(first, "\r");

	buf_add(text, json_string(value), json_length(value));
	JSON_FOREACH (line, value) {
		if (!json_is_text(line))
			return false;
		buf_add(text, json_string(line), json_length(line));
		buf_add_string(text, has_newlines || !json_next(line) ? "" : "\n");
	}
	return !value || json_is_text(value) || json_type(value) == JSON_ARRAY;
}

/* What is not text is kept, for the reader of nbformat 4 to judge. */
static void
put_lines(struct buf *out, const char *key, const struct json *value)
{
	struct buf text = {0};

	if (join_lines(value, &text))
		notebook_put_lines(out, key, text.data, text.len, true);
	else
		json_put_value(out, key, value);
	buf_free(&text);
}

static void
put_form(struct buf *out, const char *type, const struct json *form)
{
	struct buf text = {0};
	struct json *parsed = strcmp(type, "application/json") == 0 && join_lines(form, &text)
	                          ? json_try(buf_string(&text), text.len)
	                          : NULL;

	if (json_type(form) == JSON_ARRAY && !parsed)
		put_lines(out, NULL, form);
	else
		json_put_value(out, NULL, parsed ?: form);
	json_free(parsed);
	buf_free(&text);
}

static void
put_display(struct buf *out, const struct json *output, bool is_result)
{
	static const char *const not_forms[] = {"output_type", "prompt_number", "metadata", NULL};
	struct object data = {0}, metadata = {0};

	JSON_FOREACH (form, output) {
		const char *type = mime_type(json_key(form));

		if (!equals_any(type, not_forms))
			put_form(object_set(&data, type), type, form);
	}
	JSON_FOREACH (member, json_get(output, "metadata"))
		if (json_key(member))
			json_put_value(object_set(&metadata, mime_type(json_key(member))), NULL,
			               member);
	object_finish(&data, out, "data");
	if (is_result)
		json_put_value(out, "execution_count", json_get(output, "prompt_number"));
	object_finish(&metadata, out, "metadata");
	json_put_string(out, "output_type", is_result ? "execute_result" : "display_data");
}

static void
put_output(struct buf *out, const struct json *output)
{
	const struct json *type = json_get(output, "output_type");

	json_open(out, NULL, '{');
	if (json_equals(type, "stream")) {
		json_put_string(out, "name", json_string(json_get(output, "stream")) ?: "stdout");
		json_put_string(out, "output_type", "stream");
		put_lines(out, "text", json_get(output, "text"));
	} else if (json_equals(type, "pyerr")) {
		json_put_string(out, "ename", text_of(output, "ename"));
		json_put_string(out, "evalue", text_of(output, "evalue"));
		json_put_string(out, "output_type", "error");
		json_put_value(out, "traceback", json_get(output, "traceback"));
	} else {
		put_display(out, output, json_equals(type, "pyout"));
	}
	json_close(out, '}');
}

static void
put_heading(struct buf *out, const struct json *cell)
{
	int64_t level = json_integer(json_get(cell, "level"), 1);
	struct buf text = {0};

	for (int64_t i = 0; i < MIN(level, DEEPEST_HEADING); i++)
		buf_add_char(&text, '#');
	buf_add_char(&text, ' ');
	join_lines(json_get(cell, "source"), &text);
	buf_truncate(&text, text.len - (text.data[text.len - 1] == '\n'));
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] == '\n')
			text.data[i] = ' ';
	notebook_put_lines(out, "source", text.data, text.len, true);
	buf_free(&text);
}

static void
put_cell(struct buf *out, const struct json *cell, size_t number)
{
	const struct json *type = json_get(cell, "cell_type");
	bool is_code = json_equals(type, "code"), is_heading = json_equals(type, "heading");
	char *id = xasprintf("cell-%zu", number);
	struct object metadata = {0};

	object_update(&metadata, json_get(cell, "metadata"));
	if (json_get(cell, "collapsed"))
		json_put_value(object_set(&metadata, "collapsed"), NULL,
		               json_get(cell, "collapsed"));
	json_open(out, NULL, '{');
	json_put_string(out, "cell_type",
	                is_heading || json_equals(type, "html") ? "markdown" : json_string(type));
	if (is_code)
		json_put_value(out, "execution_count", json_get(cell, "prompt_number"));
	json_put_string(out, "id", id);
	object_finish(&metadata, out, "metadata");
	if (is_code) {
		json_open(out, "outputs", '[');
		JSON_FOREACH (output, json_get(cell, "outputs"))
			if (json_type(output) == JSON_OBJECT)
				put_output(out, output);
		json_close(out, ']');
	}
	if (is_heading)
		put_heading(out, cell);
	else
		put_lines(out, "source", json_get(cell, is_code ? "input" : "source"));
	json_close(out, '}');
	free(id);
}

/* Kernels for other languages named theirs in the metadata: every cell says "python". */
static void
put_metadata(struct buf *out, const struct json *old)
{
	struct object metadata = {0}, information = {0};

	object_update(&metadata, old);
	object_remove(&metadata, "name");
	object_remove(&metadata, "signature");
	if (*text_of(old, "language") && !json_get(old, "language_info")) {
		json_put_string(object_set(&information, "name"), NULL, text_of(old, "language"));
		object_finish(&information, object_set(&metadata, "language_info"), NULL);
	}
	object_finish(&metadata, out, "metadata");
}

void
nbformat3_upgrade(const struct json *notebook, struct buf *out)
{
	size_t number = 0;

	json_open(out, NULL, '{');
	json_open(out, "cells", '[');
	JSON_FOREACH (worksheet, json_get(notebook, "worksheets"))
		JSON_FOREACH (cell, json_get(worksheet, "cells"))
			put_cell(out, cell, ++number);
	json_close(out, ']');
	put_metadata(out, json_get(notebook, "metadata"));
	json_put_integer(out, "nbformat", 4);
	json_put_integer(out, "nbformat_minor", MINOR_WITH_IDS);
	json_close(out, '}');
}
