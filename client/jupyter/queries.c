#include "client/jupyter/queries.h"

#include <string.h>

#include "client/jupyter/contents.h"
#include "client/response.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

static struct buf *
begin_success(struct kernel *kernel)
{
	struct buf *out = channels_begin(kernel->channels);

	put_status(out, NULL);
	return out;
}

static void
put_language(struct buf *out, const struct kernel *kernel)
{
	const struct language *language = kernel->language;

	json_open(out, "language_info", '{');
	json_put_string(out, "name", language->notebook_name);
	json_put_string(out, "version", kernel->version);
	json_put_string(out, "mimetype", language->mimetype);
	json_put_string(out, "file_extension", language->file_extension);
	json_put_string(out, "pygments_lexer", language->pygments_lexer);
	json_put_string(out, "codemirror_mode", language->codemirror_mode);
	json_put_string(out, "nbconvert_exporter", language->nbconvert_exporter);
	json_close(out, '}');
}

void
serve_kernel_info(struct kernel *kernel, struct request *request)
{
	struct buf *out = begin_success(kernel), banner = {0};

	buf_printf(&banner, "%s %s on Cellar " CELLAR_VERSION, kernel->language->display_name,
	           kernel->version);
	if (kernel->has_session)
		buf_printf(&banner, ", in %s; isolation: %s",
		           text_of(kernel->session.opened, "workspace"),
		           text_of(kernel->session.opened, "isolation"));
	buf_add_char(&banner, '\n');
	json_put_string(out, "protocol_version", MESSAGING_VERSION);
	json_put_string(out, "implementation", "cellar");
	json_put_string(out, "implementation_version", CELLAR_VERSION);
	put_language(out, kernel);
	json_put_text(out, "banner", banner.data, banner.len);
	json_put_raw(out, "help_links", "[]", 2);
	json_put_raw(out, "supported_features", "[]", 2);
	channels_reply(kernel->channels, request);
	buf_free(&banner);
}

static struct json *
ask_about_code(struct kernel *kernel, const struct request *request, const char *type)
{
	const struct json *code = json_get(request->message.content, "code");
	int64_t cursor = json_integer(json_get(request->message.content, "cursor_pos"), -1);
	struct json *refusal = kernel_open_session(kernel);

	if (refusal)
		return refusal;
	struct buf *out = session_begin(&kernel->session, type);
	json_put_value(out, "code", code);
	/* A front end that counts UTF-16 units can point past the end, which is the default. */
	if (strcmp(type, "is_complete") != 0 && cursor >= 0 && json_is_text(code) &&
	    (size_t)cursor < utf8_count(json_string(code), json_length(code)))
		json_put_integer(out, "cursor", cursor);
	if (kernel_has_ipython(kernel) &&
	    json_integer(json_get(request->message.content, "detail_level"), 0) > 0 &&
	    strcmp(type, "describe") == 0)
		json_put_bool(out, "detail", true);
	return kernel_ask(kernel);
}

/* JupyterLab shows an icon for each match's type. */
static void
put_types(struct buf *out, const struct json *response)
{
	const struct json *match = json_first(json_get(response, "matches"));

	json_open(out, "_jupyter_types_experimental", '[');
	JSON_FOREACH (type, json_get(response, "types")) {
		json_open(out, NULL, '{');
		json_put_value(out, "text", match);
		json_put_value(out, "start", json_get(response, "start"));
		json_put_value(out, "end", json_get(response, "end"));
		json_put_value(out, "type", json_get(type, "type"));
		json_put_string(out, "signature", text_of(type, "signature"));
		json_close(out, '}');
		match = json_next(match);
	}
	json_close(out, ']');
}

void
serve_complete(struct kernel *kernel, struct request *request)
{
	struct json *response = ask_about_code(kernel, request, "complete");
	struct buf *out = channels_begin(kernel->channels);

	if (put_status(out, response_error(response))) {
		json_put_value(out, "matches", json_get(response, "matches"));
		json_put_value(out, "cursor_start", json_get(response, "start"));
		json_put_value(out, "cursor_end", json_get(response, "end"));
		json_open(out, "metadata", '{');
		if (json_get(response, "types"))
			put_types(out, response);
		json_close(out, '}');
	}
	channels_reply(kernel->channels, request);
	json_free(response);
}

void
serve_inspect(struct kernel *kernel, struct request *request)
{
	struct json *response = ask_about_code(kernel, request, "describe");
	const struct json *text = json_get(response, "text");
	struct buf *out = channels_begin(kernel->channels);

	if (put_status(out, response_error(response))) {
		json_put_bool(out, "found", json_length(text) > 0);
		if (json_get(response, "data")) {
			put_object(out, "data", json_get(response, "data"));
			put_object(out, "metadata", NULL);
		} else {
			put_forms(out, json_length(text) > 0 ? text : NULL, NULL, NULL);
		}
	}
	channels_reply(kernel->channels, request);
	json_free(response);
}

void
serve_is_complete(struct kernel *kernel, struct request *request)
{
	struct json *response = ask_about_code(kernel, request, "is_complete");
	const char *status = json_string(json_get(response, "status")) ?: "unknown";
	struct buf *out = channels_begin(kernel->channels);

	json_put_string(out, "status", status);
	if (strcmp(status, "incomplete") == 0)
		json_put_string(out, "indent", text_of(response, "indent"));
	channels_reply(kernel->channels, request);
	json_free(response);
}

void
serve_history(struct kernel *kernel, struct request *request)
{
	history_put(&kernel->history, request->message.content, begin_success(kernel));
	channels_reply(kernel->channels, request);
}
