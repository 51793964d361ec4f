#include "client/jupyter/contents.h"

#include <string.h>

#include "client/connection.h"
#include "protocol/json_write.h"

void
put_lines(struct buf *out, const struct json *value)
{
	const char *text = json_string(value);

	for (size_t at = 0, len = json_length(value); at < len;) {
		const char *end = memchr(text + at, '\n', len - at);
		size_t size = end ? (size_t)(end - text) - at : len - at;

		json_put_text(out, NULL, text + at, size);
		at += size + 1;
	}
}

void
put_error(struct buf *out, const struct json *error)
{
	const struct json *code = json_get(error, "code"), *message = json_get(error, "message");
	const struct json *traceback = json_get(error, "traceback");
	bool is_self_explanatory = json_equals(code, error_name(ERROR_EXCEPTION)) ||
	                           json_equals(code, error_name(ERROR_INTERRUPTED));

	json_put_string(out, "ename",
	                json_string(json_get(error, "name")) ?: text_of(error, "code"));
	json_put_text(out, "evalue", text_of(error, "message"), json_length(message));
	/* A notebook shows only the traceback. */
	json_open(out, "traceback", '[');
	put_lines(out, traceback);
	if (!is_self_explanatory || json_length(traceback) == 0)
		put_lines(out, message);
	json_close(out, ']');
}

bool
put_status(struct buf *out, const struct json *error)
{
	json_put_string(out, "status", error ? "error" : "ok");
	if (error)
		put_error(out, error);
	return !error;
}

void
put_forms(struct buf *out, const struct json *text, const struct json *others,
          const struct json *metadata)
{
	json_open(out, "data", '{');
	if (json_string(text))
		json_put_value(out, "text/plain", text);
	JSON_FOREACH (form, json_type(others) == JSON_OBJECT ? others : NULL)
		if (strcmp(json_key(form), "text/plain") != 0)
			json_put_member(out, form);
	json_close(out, '}');
	put_object(out, "metadata", metadata);
}

void
put_result(struct buf *out, const struct json *response)
{
	put_forms(out, json_get(response, "result"), json_get(response, "result_data"),
	          json_get(response, "result_metadata"));
}

void
put_object(struct buf *out, const char *key, const struct json *value)
{
	if (json_written_type(value) == JSON_OBJECT)
		json_put_value(out, key, value);
	else
		json_put_raw(out, key, "{}", 2);
}
