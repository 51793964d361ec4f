#include "supervisor/remote/translation.h"

#include <string.h>

#include "common/utf8.h"
#include "protocol/json_write.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/session/journal.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

#define MAX_COUNT (INT64_C(1) << 40)

/* Room for the marker in a text that the remote supervisor has cut. */
#define MARKER_CHARS 64

int64_t
translation_of_count(const struct json *count_there, int64_t base, int64_t otherwise)
{
	int64_t count = json_integer(count_there, 0);

	return count > 0 && count < MAX_COUNT ? base + count : otherwise;
}

static void
put_capped(struct buf *out, const struct json *member, const struct session_options *options)
{
	const char *text = json_string(member);
	size_t len = json_length(member);
	struct capture capture;

	if (len <= options->max_output + MARKER_CHARS ||
	    utf8_count(text, len) <= options->max_output + MARKER_CHARS) {
		json_put_member(out, member);
		return;
	}
	capture_init(&capture, options->max_output, options->truncation);
	capture_add(&capture, text, utf8_valid_prefix(text, len));
	capture_put(&capture, out, json_key(member));
	capture_clear(&capture);
}

/* Replaces the session's remote name, which differs for an unnamed fork on a backend. */
static void
put_message(struct buf *out, const struct json *message, const struct remote_session *remote)
{
	const char *text = json_string(message), *name = remote->remote_name;
	size_t len = utf8_offset(text, json_length(message), MAX_MESSAGE_CHARS);
	const char *found = *name ? memmem(text, len, name, strlen(name)) : NULL;
	struct buf renamed = {0};

	if (!found) {
		json_put_text(out, "message", text, len);
		return;
	}
	buf_add(&renamed, text, found - text);
	buf_add_string(&renamed, remote->base.name);
	buf_add(&renamed, found + strlen(name), text + len - found - strlen(name));
	json_put_text(out, "message", renamed.data, renamed.len);
	buf_free(&renamed);
}

static void
put_error(struct buf *out, const char *key, const struct json *error,
          const struct remote_session *remote)
{
	const struct json *message = json_get(error, "message");

	json_open(out, key, '{');
	json_put_string(out, "code",
	                json_string(json_get(error, "code")) ?: error_name(ERROR_BACKEND_FAILED));
	if (json_is_text(message))
		put_message(out, message, remote);
	else
		json_put_string(out, "message", "no cause was given");
	JSON_FOREACH (member, error) {
		if (strcmp(json_key(member), "traceback") == 0)
			put_capped(out, member, &remote->base.options);
		else if (strcmp(json_key(member), "code") != 0 && member != message)
			json_put_member(out, member);
	}
	json_close(out, '}');
}

static void
put_member(struct buf *out, const struct remote_session *remote, const struct request *request,
           const struct json *member)
{
	const char *key = json_key(member);
	const char *origin = json_string(member);
	bool is_text = strcmp(key, "stdout") == 0 || strcmp(key, "stderr") == 0 ||
	               (strcmp(key, "result") == 0 && !remote_handler_of(request)->has_data_result);

	if (strcmp(key, "session") == 0) {
		json_put_string(out, key, remote->base.name);
	} else if (strcmp(key, "merged_into") == 0 && remote->parent_name) {
		json_put_string(out, key, remote->parent_name);
	} else if (strcmp(key, "generation") == 0) {
		json_put_integer(out, key,
		                 translation_of_count(member, remote->generation_base, 1));
	} else if (strcmp(key, "epoch") == 0) {
		json_put_integer(out, key, remote->base.epoch);
	} else if (strcmp(key, "isolation") == 0 && remote->kind->is_distrusted &&
	           json_equals(member, "none") && settings.sandbox != SANDBOX_OFF) {
		json_put_string(out, key, "backend");
	} else if (strcmp(key, "origin") == 0 && origin && remote->kind->describe &&
	           request_is(request, REQUEST_OPENS)) {
		remote->kind->describe(remote, &origin);
		json_put_string(out, key, origin);
	} else if (is_text) {
		put_capped(out, member, &remote->base.options);
	} else if (strcmp(key, "type") != 0 && strcmp(key, "id") != 0 && strcmp(key, "ok") != 0 &&
	           strcmp(key, "error") != 0) {
		json_put_member(out, member);
	}
}

static void
put_missing_cell_fields(struct buf *out, const struct json *response)
{
	session_put_blank_cell_fields(out, response);
	if (!json_get(response, "exit_code"))
		json_put_integer(out, "exit_code", 0);
	if (!json_get(response, "run"))
		json_put_string(out, "run", "");
	if (!json_get(response, "generation"))
		json_put_integer(out, "generation", 1);
}

bool
translation_admits_stream(const struct remote_session *remote, const struct json *frame,
                          size_t *streamed)
{
	const struct json *text = json_get(frame, "text");

	if (!json_string(text))
		return false;
	size_t chars = utf8_count(json_string(text), json_length(text));

	if (json_get(frame, "skipped"))
		return chars <= NEWEST_CHARS;
	*streamed += chars;
	return *streamed <= STREAMS * (remote->base.options.max_output + MARKER_CHARS);
}

/* Writes all members but `ok`, `error` and `left_out`, which may be NULL. */
static void
put_members(struct buf *out, const struct remote_session *remote, const struct request *request,
            const struct json *response, const struct json *left_out)
{
	JSON_FOREACH (member, response)
		if (member != left_out)
			put_member(out, remote, request, member);
	if (request_is(request, REQUEST_CELL) && !request_flag(request, "background") &&
	    (!reply_code(response) || json_get(response, "exit_code")))
		put_missing_cell_fields(out, response);
}

/*
 * For a cell's response over our cap, which may be below the remote supervisor's cap. Only
 * `result_data` is lost.
 */
static void
replace_cell_response(const struct remote_session *remote, struct request *request,
                      const struct json *response)
{
	size_t size = frame_size(request);

	frame_discard(request);
	struct buf *out = failure_begin(request);

	frame_put_too_large(out, size, request->frame_cap);
	if (reply_code(response))
		put_error(out, "cause", json_get(response, "error"), remote);
	json_close(out, '}');
	put_members(out, remote, request, response, json_get(response, "result_data"));
	json_put_null(out, "result_data");
}

/* The request passed our checks, so a peer that does not know its type or a field is older. */
static bool
refuse_newer_field(struct request *request, const struct json *response)
{
	const struct remote_handler *handler = remote_handler_of(request);
	const char *field = handler->newer_field, *message = reply_message(response);
	enum error_code code = reply_code(response);

	if (field && code == ERROR_BAD_REQUEST && request_field(request, field) &&
	    strstr(message, field))
		request_fail(request, ERROR_UNSUPPORTED,
		             "this session is in an older version of Cellar, %s; leave out \"%s\"",
		             handler->older_behaviour, field);
	else if (code == ERROR_UNKNOWN_TYPE ||
	         (code == ERROR_BAD_REQUEST && strstr(message, " has no field ")))
		request_fail(request, ERROR_UNSUPPORTED,
		             "this session is in an older version of Cellar, which says: %s",
		             message);
	else
		return false;
	return true;
}

void
translation_respond(struct remote_session *remote, struct request *request,
                    const struct json *response)
{
	if (refuse_newer_field(request, response))
		return;

	struct buf *out = frame_begin(request, "response");
	bool ok = !reply_code(response);
	bool has_our_guards = ok && request_is(request, REQUEST_OPENS) && remote->kind->put_guards;

	json_put_bool(out, "ok", ok);
	if (ok)
		json_put_null(out, "error");
	else
		put_error(out, "error", json_get(response, "error"), remote);
	if (has_our_guards) {
		json_open(out, "guards", '[');
		remote->kind->put_guards(out);
		json_close(out, ']');
	}
	put_members(out, remote, request, response,
	            has_our_guards ? json_get(response, "guards") : NULL);
	if (frame_size(request) > request->frame_cap && json_get(response, "result_data"))
		replace_cell_response(remote, request, response);
	response_end(request);
}
