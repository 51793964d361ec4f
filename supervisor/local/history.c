#include "supervisor/local/history.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/local/runs.h"

/* Under the smallest frame cap. A larger cell gets a page to itself. */
#define PAGE_BYTES MIB

/* Room for a cell's displays, and for the errors that replace displays that did not fit. */
#define DISPLAY_BYTES (HISTORY_RICH_BYTES + 32 * KIB)

PRINTF_LIKE(3)
static void
put_limit(struct buf *out, const char *key, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	json_open(out, key, '{');
	error_put(out, ERROR_LIMIT, message, strlen(message));
	json_close(out, '}');
	free(message);
}

static void
put_too_rich(struct buf *out, const char *key, size_t size)
{
	put_limit(out, key,
	          "it has %zu bytes, and the history keeps %zu bytes of a cell's rich output", size,
	          (size_t)HISTORY_RICH_BYTES);
}

static void
put_clipped(struct buf *out, const char *key, struct capture *capture)
{
	struct buf text = {0};
	struct capture clipped;

	if (capture->chars <= HISTORY_TEXT_CHARS) {
		capture_put(capture, out, key);
		return;
	}
	capture_render(capture, &text);
	capture_init(&clipped, HISTORY_TEXT_CHARS, TRUNCATE_MIDDLE);
	capture_add(&clipped, text.data, text.len);
	capture_put(&clipped, out, key);
	capture_clear(&clipped);
	buf_free(&text);
}

static void
put_outputs(struct buf *out, struct run *run)
{
	struct answer *answer = &run->answer;
	struct buf why = {0};

	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		if (run->output[stream].chars > 0)
			put_clipped(out, std_stream_name(stream), &run->output[stream]);
	if (run->displays.len > 0) {
		json_open(out, "displays", '[');
		buf_add(out, run->displays.data, run->displays.len);
		json_close(out, ']');
	}
	if (answer->result.given)
		put_clipped(out, "result", &answer->result.capture);
	if (answer->json_bytes > HISTORY_RICH_BYTES)
		put_too_rich(out, "result_data_error", answer->json_bytes);
	else if (answer->json.len > 0 && json_check_object(&answer->json, &why))
		json_put_raw(out, "result_data", answer->json.data, answer->json.len);
	buf_free(&why);
}

static void
put_error(struct buf *out, struct run *run)
{
	struct answer *answer = &run->answer;

	json_open(out, "error", '{');
	json_put_string(out, "code", error_name(run->ending.code));
	if (run->ending.message)
		json_put_string(out, "message", run->ending.message);
	else
		put_clipped(out, "message", &answer->error_message.capture);
	if (answer->error_name.given)
		put_clipped(out, "name", &answer->error_name.capture);
	if (answer->traceback.given)
		put_clipped(out, "traceback", &answer->traceback.capture);
	json_close(out, '}');
}

void
history_note_display(struct run *run, const struct buf *members, const struct buf *identity)
{
	struct buf *out = &run->displays;

	if (!members)
		buf_clear(out);
	if (!members || out->len >= DISPLAY_BYTES)
		return;
	json_open(out, NULL, '{');
	if (out->len + members->len <= HISTORY_RICH_BYTES) {
		buf_add(out, members->data, members->len);
	} else {
		put_too_rich(out, "error", members->len);
		if (identity->len > 0 && identity->len <= ENVELOPE_MAX_TOKEN)
			json_put_raw(out, NULL, identity->data, identity->len);
	}
	json_close(out, '}');
	if (out->len >= DISPLAY_BYTES) {
		json_open(out, NULL, '{');
		put_limit(out, "error", "the history has no room for this cell's later displays");
		json_close(out, '}');
	}
}

void
history_note_result(struct run *run, const struct json *text, const struct json *data)
{
	struct json *forms = json_parse_opaque(data);
	struct buf members = {0};

	json_open(&members, "data", '{');
	json_put_value(&members, "text/plain", text);
	JSON_FOREACH (form, json_type(forms) == JSON_OBJECT ? forms : NULL)
		if (strcmp(json_key(form), "text/plain") != 0)
			json_put_member(&members, form);
	json_close(&members, '}');
	json_put_raw(&members, "metadata", "{}", 2);
	history_note_display(run, &members, &(struct buf){0});
	buf_free(&members);
	json_free(forms);
}

void
history_add(struct local_session *session, struct run *run, const struct json *code)
{
	struct buf line = {0};

	json_open(&line, NULL, '{');
	if (run->has_own_id)
		json_put_string(&line, "run", run->stream.id);
	json_put_text(&line, "code", json_string(code), json_length(code));
	put_outputs(&line, run);
	if (run->ending.code)
		put_error(&line, run);
	json_close(&line, '}');
	history_log_add(&session->history, line.data, line.len);
	buf_free(&line);
}

void
history_load(struct local_session *session, const struct json *text)
{
	static const char with_id[] = "{\"run\":";
	struct history_log *log = &session->history;

	history_log_load(log, json_string(text), json_length(text));
	for (struct history_cursor at = history_log_seek(log, 0); at.line;
	     history_log_next(log, &at)) {
		if (at.len < strlen(with_id) || memcmp(at.line, with_id, strlen(with_id)) != 0)
			continue;
		struct json *cell = history_log_parse(at.line, at.len);

		if (json_string(json_get(cell, "run")))
			runs_remember_id(session, json_string(json_get(cell, "run")));
		json_free(cell);
	}
}

void
history_answer(struct local_session *session, struct request *request)
{
	const struct history_log *log = &session->history;
	struct history_cursor at =
	    history_log_seek(log, json_integer(request_field(request, "from"), 0));
	struct buf *out = response_begin(request);

	json_open(out, "cells", '[');
	for (size_t taken = 0; at.line && (taken == 0 || taken + at.len < PAGE_BYTES);
	     history_log_next(log, &at)) {
		json_put_raw(out, NULL, at.line, at.len);
		taken += at.len + 1;
	}
	json_close(out, ']');
	json_put_string(out, "language", session->base.options.template_key.language->name);
	json_put_integer(out, "forgotten", log->forgotten);
	if (at.line)
		json_put_integer(out, "next", at.number);
	else
		json_put_null(out, "next");
	response_end(request);
}
