#include "client/render.h"

#include <inttypes.h>
#include <string.h>

#include "client/response.h"

#define ESC '\033'

static const char *
skip_range(const char *at, const char *end, char lowest, char highest)
{
	while (at < end && *at >= lowest && *at <= highest)
		at++;
	return at;
}

/* After ESC ], as for a title or a link. NULL if the string has no end in this line. */
static const char *
skip_command_string(const char *at, const char *end)
{
	while (at < end && *at != '\a' && *at != ESC)
		at++;
	if (at < end && *at == '\a')
		return at + 1;
	return end - at >= 2 && at[1] == '\\' ? at + 2 : NULL;
}

/* After an ESC, skips the rest of its ECMA-48 sequence. A truncated sequence hides no text. */
static const char *
skip_sequence(const char *at, const char *end)
{
	const char *next;

	if (at < end && *at == '[') {
		next = skip_range(skip_range(at + 1, end, '0', '?'), end, ' ', '/');
		if (next < end && *next >= '@' && *next <= '~')
			return next + 1;
	}
	if (at < end && *at == ']' && (next = skip_command_string(at + 1, end)))
		return next;
	next = skip_range(at, end, ' ', '/');
	return next < end && *next >= '0' && *next <= '~' ? next + 1 : at;
}

static void
add_line(struct buf *out, const char *at, const char *end)
{
	size_t start = out->len;
	bool returned = false;

	while (at < end) {
		char c = *at++;

		if (c == ESC) {
			at = skip_sequence(at, end);
		} else if (c == '\r') {
			returned = true;
		} else {
			if (returned)
				buf_truncate(out, start);
			returned = false;
			buf_add_char(out, c);
		}
	}
}

static void
end_line(struct buf *out)
{
	if (out->len > 0 && out->data[out->len - 1] != '\n')
		buf_add_char(out, '\n');
}

void
render_bytes(struct buf *out, const char *text, size_t len)
{
	const char *at = text, *end = at + len, *newline;

	for (; (newline = memchr(at, '\n', end - at)); at = newline + 1) {
		add_line(out, at, newline);
		buf_add_char(out, '\n');
	}
	add_line(out, at, end);
}

void
render_text(struct buf *out, const struct json *text)
{
	if (json_string(text))
		render_bytes(out, json_string(text), json_length(text));
}

/* Empties `part`. */
static void
add_part(struct buf *out, const char *heading, struct buf *part)
{
	if (part->len > 0) {
		end_line(out);
		buf_add_string(out, heading);
		buf_add(out, part->data, part->len);
		end_line(out);
	}
	buf_free(part);
}

static const struct json *
explanation_of(const struct json *error)
{
	if (json_length(json_get(error, "traceback")) > 0)
		return json_get(error, "traceback");
	if (json_equals(json_get(error, "code"), error_name(ERROR_EXIT_STATUS)))
		return NULL;
	return json_get(error, "message");
}

void
render_with_output(struct buf *out, const struct buf *output, const struct buf *errors,
                   const struct json *response)
{
	int64_t exit_code = json_integer(json_get(response, "exit_code"), 0);
	struct buf text = {0}, part = {0};

	buf_add(&text, output->data, output->len);
	render_text(&part, json_get(response, "result"));
	add_part(&text, "", &part);

	buf_add(&part, errors->data, errors->len);
	end_line(&part);
	render_text(&part, explanation_of(response_error(response)));
	add_part(&text, "[stderr]\n", &part);

	if (exit_code != 0)
		buf_printf(&part, "[exit code: %" PRId64 "]", exit_code);
	add_part(&text, "", &part);
	buf_add(out, text.data, text.len);
	buf_free(&text);
}

void
render_response(struct buf *out, const struct json *response)
{
	struct buf output = {0}, errors = {0};

	render_text(&output, json_get(response, "stdout"));
	render_text(&errors, json_get(response, "stderr"));
	render_with_output(out, &output, &errors, response);
	buf_free(&output);
	buf_free(&errors);
}
