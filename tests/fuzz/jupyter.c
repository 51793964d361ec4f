/* Jupyter's messages, a part to a line: a signature changes nothing, unless it is wrong. */
#include "client/jupyter/message.h"
#include "tests/fuzz/support/fuzz.h"

static const struct bytes no_key = {"", 0}, key = {"key", 3};

static size_t
split(const char *data, size_t len, struct bytes parts[MAX_PARTS + 1])
{
	size_t count = 0;

	for (size_t at = 0; at < len && count <= MAX_PARTS; at += parts[count++].len + 1) {
		const char *end = memchr(data + at, '\n', len - at) ?: data + len;

		parts[count] = (struct bytes){data + at, end - (data + at)};
	}
	return count;
}

static enum message_status
parse(const struct bytes *parts, size_t count, struct bytes with, struct message *message)
{
	struct buf why = {0};
	enum message_status message_status = message_parse(parts, count, with, message, &why);

	REQUIRE((message_status == MESSAGE_GOOD) == (why.len == 0) &&
	        message->route_count <= MAX_ROUTES);
	if (message_status != MESSAGE_REFUSED)
		REQUIRE(json_equals(json_get(message->header, "msg_type"), message->type));
	REQUIRE((message_status == MESSAGE_GOOD) == (json_type(message->content) == JSON_OBJECT));
	buf_free(&why);
	return message_status;
}

static void
check_signed(struct bytes *parts, size_t count, const struct message *plain,
             enum message_status message_status)
{
	struct bytes *sections = parts + plain->route_count + 2;
	struct bytes *changed = sections + choose_below(SECTIONS);
	char signature[SIGNATURE_CHARS + 1];
	struct message message;
	struct buf longer = {0};

	message_sign(key, sections, signature);
	sections[-1] = (struct bytes){signature, SIGNATURE_CHARS};
	REQUIRE(parse(parts, count, key, &message) == message_status);
	REQUIRE(same_json(message.header, plain->header));
	REQUIRE(same_json(message.content, plain->content));
	message_free(&message);

	buf_add(&longer, changed->data, changed->len);
	buf_add_char(&longer, ' ');
	*changed = (struct bytes){longer.data, longer.len};
	REQUIRE(parse(parts, count, key, &message) == MESSAGE_REFUSED && !message.header);
	message_free(&message);
	buf_free(&longer);
}

void
fuzz(const char *data, size_t len)
{
	struct bytes parts[MAX_PARTS + 1];
	size_t count = split(data, len, parts);
	struct message message;
	enum message_status message_status = parse(parts, count, no_key, &message);

	if (message_status != MESSAGE_REFUSED)
		check_signed(parts, count, &message, message_status);
	message_free(&message);
}
