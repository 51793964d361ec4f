/* Turns a response into the result of a tool call. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/mcp/images.h"
#include "client/mcp/reply.h"
#include "client/mcp/result.h"
#include "client/render.h"
#include "client/response.h"
#include "common/base64.h"
#include "common/utf8.h"

static void
note_guards(struct call *call, const struct json *response)
{
	JSON_FOREACH (guard, json_get(response, "guards"))
		buf_printf(&call->notes, "[%s]\n", text_of(guard, "message"));
}

static void
note_outcome(struct call *call, const struct json *response)
{
	struct session *session = &call->seat->session;
	int64_t generation = json_integer(json_get(response, "generation"), 0);
	char *loss = result_loss(response);

	if (loss)
		buf_printf(&call->notes, "[%s]\n", loss);
	free(loss);
	note_guards(call, response);
	if (generation > session->generation && !error_tells_of_lost_variables(response))
		buf_add_string(&call->notes,
		               "[the interpreter was replaced: its variables are lost]\n");
	session->generation = MAX(generation, session->generation);
}

static bool
is_running(const struct json *response)
{
	return json_equals(json_get(response, "state"), "running");
}

static void
answer_cell(struct call *call, const struct json *response)
{
	struct buf text = {0};

	JSON_FOREACH (count, json_get(response, "omitted"))
		if (json_integer(count, 0) > 0)
			buf_printf(&call->notes, "[%s had already lost %" PRId64 " characters]\n",
			           json_key(count), json_integer(count, 0));
	if (call->wait.has_lost_frames)
		buf_add_string(&call->notes, "[the run no longer keeps its earlier displays; save "
		                             "large ones to files]\n");
	render_response(&text, response);
	gallery_take_result(&call->gallery, json_get(response, "result_data"));
	result_add_displays(call, &text, true);
	note_outcome(call, response);
	if (is_running(response))
		buf_add_string(&call->notes, "[still running]\n");
	result_send(call, &text, response_error(response));
}

static void
answer_page(struct call *call, const struct json *response)
{
	struct page *page = call->wait.page;
	const struct json *ending = page_finish(page, response) ? response : NULL;
	struct buf text = {0};

	if (call->wait.has_lost_frames)
		buf_add_string(&call->notes,
		               "[the run no longer keeps some earlier output; wait more "
		               "often, or wait without a cursor for its text]\n");
	if (page->has_gaps)
		buf_add_string(&call->notes,
		               "[past the supervisor's max_output, only the newest text "
		               "of each second is kept; write a long log to a file]\n");
	render_with_output(&text, &page->output, &page->errors, ending);
	gallery_take_result(&call->gallery, json_get(ending, "result_data"));
	result_add_displays(call, &text, page_is_empty(page));
	if (ending) {
		note_outcome(call, ending);
		buf_add_string(&call->notes, "[the run has ended]\n");
	} else {
		buf_printf(&call->notes, "[%s; wait with the cursor \"",
		           !page->is_full         ? "still running"
		           : is_running(response) ? "still running, and there is more output"
		                                  : "there is more output");
		page_add_cursor(page, call->wait.run, &call->notes);
		buf_add_string(&call->notes, "\"]\n");
	}
	result_send(call, &text, response_error(ending));
}

static bool
ends_inside_character(const struct buf *bytes, size_t valid)
{
	size_t size;

	return utf8_next(bytes->data + valid, bytes->len - valid, &size) == UTF8_UNFINISHED;
}

static void
answer_text_file(struct call *call, struct buf *bytes, int64_t size)
{
	size_t valid = utf8_valid_prefix(buf_string(bytes), bytes->len);
	bool has_more = (int64_t)bytes->len < size - call->offset;

	if (valid < bytes->len && !(has_more && ends_inside_character(bytes, valid))) {
		reply_text(&call->caller, true,
		           "the file is not UTF-8 at byte %" PRId64 "; read it with execute",
		           call->offset + (int64_t)valid);
		return;
	}
	buf_truncate(bytes, MIN(valid, utf8_offset(bytes->data, valid, call->max_chars)));
	if ((int64_t)bytes->len < size - call->offset)
		buf_printf(&call->notes,
		           "[the file has %" PRId64 " bytes; go on from offset %" PRId64 "]", size,
		           call->offset + (int64_t)bytes->len);
	else if (bytes->len == 0)
		buf_printf(&call->notes, "[the file has %" PRId64 " bytes]", size);
	result_send(call, bytes, false);
}

static void
answer_file(struct call *call, const struct json *result)
{
	int64_t size = json_integer(json_get(result, "size"), 0);
	const struct json *content = json_get(result, "content");
	struct buf bytes = {0}, text = {0};

	if (!base64_decode(&bytes, json_string(content), json_length(content),
	                   BASE64_EXACT_PADDING)) {
		reply_text(&call->caller, true, "the supervisor's answer is not base64");
	} else if (call->offset > 0 || !image_type(&bytes)) {
		answer_text_file(call, &bytes, size);
	} else if ((int64_t)bytes.len < size) {
		reply_text(&call->caller, true,
		           "the image has %" PRId64 " bytes, and only %zu were read; "
		           "show a smaller one with execute",
		           size, bytes.len);
	} else {
		gallery_take_image(&call->gallery, content);
		gallery_add_text(&call->gallery, &text);
		result_send(call, &text, false);
	}
	buf_free(&bytes);
}

static void
add_listing(struct buf *text, const struct json *entries)
{
	JSON_FOREACH (entry, entries) {
		const char *name = text_of(entry, "name"), *type = text_of(entry, "type");

		utf8_add_escaped(text, name, strlen(name));
		if (strcmp(type, "directory") == 0)
			buf_add_string(text, "/\n");
		else if (strcmp(type, "file") == 0)
			buf_printf(text, "\t%" PRId64 "\n",
			           json_integer(json_get(entry, "size"), 0));
		else
			buf_printf(text, "\t(%s)\n", type);
	}
	if (text->len == 0)
		buf_add_string(text, "[the folder is empty]");
}

static void
add_success(struct call *call, struct buf *text, const struct json *response)
{
	const struct json *result = json_get(response, "result");

	switch (call->tool) {
	case MCP_EXECUTE:
		buf_printf(text, "started the run %s", call->run);
		break;
	case MCP_CANCEL:
		buf_add_string(text, "the run has ended; wait gives its output");
		break;
	case MCP_RESTART:
		call->seat->session.generation = json_integer(json_get(response, "generation"), 0);
		buf_printf(text, "the session %s has a fresh interpreter", call->seat->name);
		break;
	case MCP_UNDO:
		buf_printf(text, "the session %s %s", call->seat->name,
		           json_string(json_get(response, "summary")) ?: "undid the last cell");
		break;
	case MCP_LIST_DIR:
		add_listing(text, json_get(result, "entries"));
		if (utf8_count(text->data, text->len) > call->max_chars)
			result_note_cut(call);
		reply_shorten(text, call->max_chars);
		break;
	default:
		buf_printf(text, "wrote %" PRId64 " bytes",
		           json_integer(json_get(result, "bytes"), 0));
	}
	note_guards(call, response);
}

void
call_answer(struct call *call, const struct json *response)
{
	const struct json *error = json_get(response, "error");
	struct buf text = {0};

	if (json_get(response, "exit_code") && call->wait.page) {
		answer_page(call, response);
	} else if (json_get(response, "exit_code")) {
		answer_cell(call, response);
	} else if (json_is_given(error)) {
		buf_printf(&text, "%.200s: %s", text_of(error, "code"), text_of(error, "message"));
		result_send(call, &text, true);
	} else if (call->tool == MCP_READ_FILE) {
		answer_file(call, json_get(response, "result"));
	} else {
		add_success(call, &text, response);
		result_send(call, &text, false);
	}
}
