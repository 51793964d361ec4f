#include "helpers/proxy/message.h"

#include <string.h>

#include "protocol/proxy.h"

#define TOKEN_CHARACTERS                                                                           \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

void
message_reset(struct message *message, enum http_parser_type type)
{
	buf_free(&message->start);
	buf_free(&message->name);
	buf_free(&message->value);
	strlist_free(&message->names);
	strlist_free(&message->values);
	*message = (struct message){0};
	http_parser_set_max_header_size(PROXY_MAX_HEAD_BYTES);
	http_parser_init(&message->parser, type);
}

static struct message *
message_of(http_parser *parser)
{
	return CONTAINER_OF(parser, struct message, parser);
}

static bool
is_one_line(struct buf *text)
{
	return strcspn(buf_string(text), "\r\n") == text->len;
}

static void
end_header(struct message *message)
{
	struct buf *name = &message->name, *value = &message->value;

	if (!message->has_value)
		return;
	if (strspn(buf_string(name), TOKEN_CHARACTERS) < name->len || !is_one_line(value))
		message->fault = "a header has a character that is not allowed";
	while (value->len > 0 && strchr(" \t", value->data[value->len - 1]))
		buf_truncate(value, value->len - 1);
	strlist_adopt(&message->names, buf_take(name));
	strlist_adopt(&message->values, buf_take(value));
	message->has_value = false;
}

static int
on_begin(http_parser *parser)
{
	message_of(parser)->has_begun = true;
	return 0;
}

static int
on_start(http_parser *parser, const char *data, size_t len)
{
	buf_add(&message_of(parser)->start, data, len);
	return 0;
}

static int
on_name(http_parser *parser, const char *data, size_t len)
{
	end_header(message_of(parser));
	buf_add(&message_of(parser)->name, data, len);
	return 0;
}

static int
on_value(http_parser *parser, const char *data, size_t len)
{
	message_of(parser)->has_value = true;
	buf_add(&message_of(parser)->value, data, len);
	return 0;
}

static int
on_head(http_parser *parser)
{
	end_header(message_of(parser));
	message_of(parser)->has_head = true;
	http_parser_pause(parser, 1);
	return 0;
}

static int
on_body(http_parser *parser, const char *data, size_t len)
{
	buf_add(message_of(parser)->body, data, len);
	return 0;
}

static int
on_complete(http_parser *parser)
{
	end_header(message_of(parser));
	message_of(parser)->is_complete = true;
	http_parser_pause(parser, 1);
	return 0;
}

static bool
parse(struct message *message, struct buf *in)
{
	static const http_parser_settings callbacks = {
	    .on_message_begin = on_begin,
	    .on_url = on_start,
	    .on_status = on_start,
	    .on_header_field = on_name,
	    .on_header_value = on_value,
	    .on_headers_complete = on_head,
	    .on_body = on_body,
	    .on_message_complete = on_complete,
	};

	if (in->len == 0)
		return true;
	buf_consume(in, http_parser_execute(&message->parser, &callbacks, in->data, in->len));
	enum http_errno error = HTTP_PARSER_ERRNO(&message->parser);

	message->is_too_large = error == HPE_HEADER_OVERFLOW;
	if (error == HPE_PAUSED)
		http_parser_pause(&message->parser, 0);
	else if (error != HPE_OK)
		message->fault = http_errno_description(error);
	return !message->fault;
}

static void
choose_framing(struct message *message)
{
	const http_parser *parser = &message->parser;
	bool is_request = parser->type == HTTP_REQUEST;
	unsigned status = parser->status_code;

	message->has_length = parser->flags & F_CONTENTLENGTH;
	message->length = message->has_length ? parser->content_length : 0;
	if (!is_request &&
	    (message->answers_head || status / 100 == 1 || status == 204 || status == 304))
		message->framing = BODY_COUNTED;
	else if (parser->flags & F_CHUNKED)
		message->framing = BODY_CHUNKED;
	else if (message->has_length || is_request)
		message->left = message->length;
	else
		message->framing = BODY_UNTIL_END;
}

static const char *
check_head(struct message *message)
{
	const http_parser *parser = &message->parser;
	const char *coding = message_header(message, "Transfer-Encoding");

	if (parser->http_major != 1 || parser->http_minor > 1)
		return "only HTTP/1.0 and HTTP/1.1 are understood";
	if (!is_one_line(&message->start) ||
	    (parser->type == HTTP_REQUEST && strpbrk(message->start.data, "\t\f")) ||
	    (parser->type == HTTP_RESPONSE && parser->status_code < 100))
		return "its first line is not valid";
	if (message_count(message, "Transfer-Encoding") != !!(parser->flags & F_CHUNKED) ||
	    (coding && (strcasecmp(coding, "chunked") != 0 || parser->http_minor == 0)))
		return "the only transfer coding that is understood is HTTP/1.1's chunked";
	return NULL;
}

enum step
message_read_head(struct message *message, struct buf *in)
{
	if (!parse(message, in))
		return STEP_FAILED;
	if (!message->has_head)
		return STEP_WAITING;
	message->header_count = message->names.count;
	message->fault = check_head(message);
	message->keeps_alive = http_should_keep_alive(&message->parser);
	message->upgrades = message->parser.upgrade && message_header(message, "Upgrade");
	choose_framing(message);
	/* The parser pauses before the head's last byte. It goes on only to read chunks. */
	if (message->framing != BODY_CHUNKED)
		buf_consume(in, 1);
	return message->fault ? STEP_FAILED : STEP_DONE;
}

enum step
message_read_body(struct message *message, struct buf *in, bool has_ended, struct buf *body)
{
	bool is_counted = message->framing == BODY_COUNTED;

	if (message->framing == BODY_CHUNKED) {
		message->body = body;
		if (!parse(message, in))
			return STEP_FAILED;
	} else {
		size_t len = is_counted ? MIN(message->left, in->len) : in->len;

		buf_add(body, in->data, len);
		buf_consume(in, len);
		message->left -= is_counted ? len : 0;
		message->is_complete = is_counted ? message->left == 0 : has_ended;
	}
	if (message->is_complete)
		return STEP_DONE;
	message->fault = has_ended ? "it ended early" : NULL;
	return has_ended ? STEP_FAILED : STEP_WAITING;
}

const char *
message_header(const struct message *message, const char *name)
{
	for (size_t i = 0; i < message->header_count; i++)
		if (strcasecmp(message->names.items[i], name) == 0)
			return message->values.items[i];
	return NULL;
}

size_t
message_count(const struct message *message, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < message->header_count; i++)
		count += strcasecmp(message->names.items[i], name) == 0;
	return count;
}
