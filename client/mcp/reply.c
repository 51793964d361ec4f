#include "client/mcp/reply.h"

#include <string.h>

#include "client/console.h"
#include "common/alloc.h"
#include "protocol/capture.h"

static void
begin(struct buf *out)
{
	json_open(out, NULL, '{');
	json_put_string(out, "jsonrpc", "2.0");
}

static void
put_id(struct buf *out, const char *key, const char *id)
{
	id = id ? id : "null";
	json_put_raw(out, key, id, strlen(id));
}

void
reply_begin(struct buf *out, const char *id)
{
	begin(out);
	put_id(out, "id", id);
	json_open(out, "result", '{');
}

void
reply_end(struct buf *out)
{
	buf_add_string(out, "}}\n");
	console_write(OUT, out->data, out->len);
	buf_free(out);
}

void
reply_begin_content(struct buf *out, const char *id)
{
	reply_begin(out, id);
	json_open(out, "content", '[');
}

void
reply_put_text(struct buf *out, const char *text, size_t len)
{
	json_open(out, NULL, '{');
	json_put_string(out, "type", "text");
	json_put_text(out, "text", text, len);
	json_close(out, '}');
}

void
reply_put_image(struct buf *out, const char *mime_type, const char *base64)
{
	json_open(out, NULL, '{');
	json_put_string(out, "type", "image");
	json_put_string(out, "mimeType", mime_type);
	json_put_string(out, "data", base64);
	json_close(out, '}');
}

void
reply_end_content(struct buf *out, bool is_error)
{
	json_close(out, ']');
	json_put_bool(out, "isError", is_error);
	reply_end(out);
}

void
reply_text(const char *id, bool is_error, const char *format, ...)
{
	struct buf out = {0};
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);

	reply_begin_content(&out, id);
	reply_put_text(&out, text, strlen(text));
	reply_end_content(&out, is_error);
	free(text);
}

void
reply_fault(const char *id, enum mcp_fault fault, const char *why)
{
	struct buf out = {0};

	begin(&out);
	put_id(&out, "id", id);
	json_open(&out, "error", '{');
	json_put_integer(&out, "code", fault);
	json_put_string(&out, "message", why);
	reply_end(&out);
}

void
reply_progress(const char *token, int64_t count, const char *message)
{
	struct buf out = {0};

	begin(&out);
	json_put_string(&out, "method", "notifications/progress");
	json_open(&out, "params", '{');
	put_id(&out, "progressToken", token);
	json_put_integer(&out, "progress", count);
	if (*message)
		json_put_string(&out, "message", message);
	reply_end(&out);
}

size_t
reply_shorten(struct buf *text, size_t max_chars)
{
	struct capture capture;

	capture_init(&capture, max_chars, TRUNCATE_MIDDLE);
	size_t chars = capture_add(&capture, buf_string(text), text->len);

	buf_clear(text);
	capture_render(&capture, text);
	capture_clear(&capture);
	return MIN(chars, max_chars);
}
