/*
 * Turns a response into the result of a tool call, within two caps: the characters of output, and
 * the bytes of the whole message. Whatever is left out gets a note, with the cap and a remedy.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/changed.h"
#include "client/hints/hints.h"
#include "client/mcp/call.h"
#include "client/mcp/patch.h"
#include "client/mcp/reply.h"
#include "client/remedy.h"
#include "client/render.h"
#include "client/response.h"
#include "common/base64.h"
#include "common/utf8.h"
#include "protocol/caps.h"

/* Room for all the guards of an undo, each with its list of files. */
#define MAX_NOTE_CHARS 10000

/* The most that the lines about missing images add to a result. */
#define IMAGE_NOTE_BYTES (2 * KIB)

_Static_assert((DEFAULT_MAX_OUTPUT + 2 * MAX_NOTE_CHARS) * MAX_BYTES_PER_CHAR <
                   MAX_CONTENT_BYTES - IMAGE_NOTE_BYTES,
               "the text of the largest --max-output must fit in a result");

static void
add_lines(struct buf *text, const struct buf *more)
{
	if (more->len > 0 && text->len > 0 && text->data[text->len - 1] != '\n')
		buf_add_char(text, '\n');
	buf_add(text, more->data, more->len);
}

static bool
could_use_cursor(const struct call *call)
{
	return call->tool == MCP_WAIT && !call->wait.page;
}

/* For a text that was cut: notes the cap and a remedy. */
static void
result_note_cut(struct call *call)
{
	buf_printf(&call->notes, "[a result holds %zu characters; %s]\n", call->max_chars,
	           call->tool == MCP_LIST_DIR ? "list a part of the folder with execute"
	           : could_use_cursor(call)   ? PAGE_REMEDY
	                                      : "print less, or write to a file and use read_file");
}

/* Leaves out the images that do not fit beside `text`, and says so at its end. */
static void
fit_images(struct call *call, struct buf *text)
{
	struct buf encoded = {0}, notes = {0};

	if (call->displays.count == 0)
		return;
	json_add_escaped(&encoded, text->data, text->len);
	displays_fit_images(&call->displays, MAX_CONTENT_BYTES - IMAGE_NOTE_BYTES - encoded.len,
	                    &notes);
	if (notes.len > 0 || call->displays.dropped > 0)
		buf_printf(&notes, "[a result holds %d displays, %d images and %zu bytes; %s]\n",
		           MAX_DISPLAYS, MAX_IMAGES, MAX_REPLY_BYTES,
		           could_use_cursor(call)
		               ? PAGE_REMEDY
		               : "show fewer or smaller ones in a cell, or save them and "
		                 "use read_file");
	add_lines(text, &notes);
	buf_free(&encoded);
	buf_free(&notes);
}

void
call_send_result(struct call *call, struct buf *text, bool is_error)
{
	struct buf out = {0};

	reply_shorten(&call->notes, MAX_NOTE_CHARS);
	add_lines(text, &call->notes);
	fit_images(call, text);
	if (text->len == 0 && call->displays.count == 0)
		buf_add_string(text, "[no output]");
	reply_begin_content(&out, &call->caller);
	if (text->len > 0)
		reply_put_text(&out, text->data, text->len);
	displays_put_images(&call->displays, &out);
	reply_end_content(&out, is_error);
	buf_free(text);
}

/* Appends the text of the call's displays. If `caps`, both are cut to fit the cap together. */
static void
result_add_displays(struct call *call, struct buf *text, bool caps)
{
	size_t omitted = displays_measure(&call->displays).omitted;
	struct buf shown = {0};

	displays_add_text(&call->displays, &shown);

	size_t shown_chars = utf8_count(buf_string(&shown), shown.len);
	bool cuts = caps && utf8_count(buf_string(text), text->len) + shown_chars > call->max_chars;

	if (cuts) {
		/* The text and the displays each get half of the cap, and what the other leaves. */
		size_t kept =
		    reply_shorten(text, call->max_chars - MIN(shown_chars, call->max_chars / 2));

		reply_shorten(&shown, call->max_chars - kept);
	}
	if (cuts && omitted > 0)
		buf_printf(&call->notes, "[displays had already lost %zu characters]\n", omitted);
	if (cuts || omitted > 0)
		result_note_cut(call);
	add_lines(text, &shown);
	buf_free(&shown);
}

static void
note_findings(struct call *call, const char *prefix, const struct json *findings)
{
	JSON_FOREACH (finding, findings) {
		char *text = remedy_explain(finding);

		buf_printf(&call->notes, "[%s%s]\n", prefix, text);
		free(text);
	}
}

static void
note_effects(struct call *call, const struct json *response)
{
	char *changed = changed_describe(response);

	if (changed)
		buf_printf(&call->notes, "[%s]\n", changed);
	free(changed);
	note_findings(call, "", json_get(response, "guards"));
}

static void
note_hints(struct call *call, const struct json *response)
{
	const struct table_entry *entry = call->entry;
	struct json *hints = hints_find(
	    &(struct hint_context){&entry->asked, entry->opened, .is_discreet = true}, response);

	note_findings(call, "hint: ", hints);
	json_free(hints);
}

static void
note_outcome(struct call *call, const struct json *response)
{
	struct table_entry *entry = call->entry;
	int64_t generation = json_integer(json_get(response, "generation"), 0);
	char *loss = result_loss(response);

	if (loss)
		buf_printf(&call->notes, "[%s]\n", loss);
	free(loss);
	note_effects(call, response);
	note_hints(call, response);
	if (generation > entry->generation && !error_mentions_lost_variables(response))
		buf_add_string(&call->notes,
		               "[the interpreter was replaced: its variables are lost]\n");
	entry->generation = MAX(generation, entry->generation);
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
	displays_take_result(&call->displays, response);
	result_add_displays(call, &text, true);
	note_outcome(call, response);
	if (is_running(response))
		buf_add_string(&call->notes, "[still running]\n");
	call_send_result(call, &text, response_error(response));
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
	displays_take_result(&call->displays, ending);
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
	call_send_result(call, &text, response_error(ending));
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
	call_send_result(call, bytes, false);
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
		displays_take_image(&call->displays, content);
		displays_add_text(&call->displays, &text);
		call_send_result(call, &text, false);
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
		call->entry->generation = json_integer(json_get(response, "generation"), 0);
		buf_printf(text, "the session %s has a fresh interpreter", call->entry->name);
		break;
	case MCP_UNDO:
		buf_printf(text, "the session %s %s", call->entry->name,
		           json_string(json_get(response, "summary")) ?: "undid the last cell");
		break;
	case MCP_DIFF:
		patch_add_piece(text, json_get(response, "patch"), (size_t)call->offset,
		                call->max_chars, &call->notes);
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
	note_effects(call, response);
}

void
call_answer(struct call *call, const struct json *response)
{
	const struct json *error = json_get(response, "error");
	struct buf text = {0};

	/* Not beside a file's text, of which they would seem a part. */
	if (call->tool == MCP_EXECUTE || call->tool == MCP_WRITE_FILE)
		session_table_tell(call->entry->table, &call->notes);
	if (json_get(response, "exit_code") && call->wait.page) {
		answer_page(call, response);
	} else if (json_get(response, "exit_code")) {
		answer_cell(call, response);
	} else if (json_is_given(error)) {
		char *cause = remedy_explain(error);

		buf_printf(&text, "%.200s: %s", text_of(error, "code"), cause);
		free(cause);
		note_effects(call, response);
		if (call->leaves_workspace && (has_error_code(response, ERROR_NO_GRANT) ||
		                               has_error_code(response, ERROR_FORBIDDEN)))
			buf_add_string(&call->notes,
			               "[hint: that path is outside the workspace; execute reaches "
			               "whatever else the sandbox shows]\n");
		call_send_result(call, &text, true);
	} else if (call->tool == MCP_READ_FILE) {
		answer_file(call, json_get(response, "result"));
	} else {
		add_success(call, &text, response);
		call_send_result(call, &text, false);
	}
}
