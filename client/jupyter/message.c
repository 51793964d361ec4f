#include "client/jupyter/message.h"

#include <sodium.h>
#include <string.h>

#include "common/alloc.h"

void
message_sign(struct bytes key, const struct bytes sections[SECTIONS],
             char signature[SIGNATURE_CHARS + 1])
{
	unsigned char digest[crypto_auth_hmacsha256_BYTES];
	crypto_auth_hmacsha256_state state;

	signature[0] = '\0';
	if (key.len == 0)
		return;
	crypto_auth_hmacsha256_init(&state, (const unsigned char *)key.data, key.len);
	for (size_t i = 0; i < SECTIONS; i++)
		crypto_auth_hmacsha256_update(&state, (const unsigned char *)sections[i].data,
		                              sections[i].len);
	crypto_auth_hmacsha256_final(&state, digest);
	sodium_bin2hex(signature, SIGNATURE_CHARS + 1, digest, sizeof(digest));
}

static bool
is_delimiter(struct bytes part)
{
	return part.len == strlen(MESSAGE_DELIMITER) &&
	       memcmp(part.data, MESSAGE_DELIMITER, part.len) == 0;
}

static struct json *
parse_object(struct bytes text, const char *name, struct buf *why)
{
	static const char *const bulky[] = {"data", NULL};
	static const struct json_rules rules = {MAX_CONTENT_VALUES, .allow_nan = true,
	                                        .opaque = bulky};
	struct buf fault = {0};
	struct json *object = json_parse(text.len ? text.data : "", text.len, &rules, &fault);

	if (json_type(object) != JSON_OBJECT) {
		fail(why, "its %s is not a JSON object%s%s", name, object ? "" : ": ",
		     buf_string(&fault));
		json_free(object);
		object = NULL;
	}
	buf_free(&fault);
	return object;
}

static bool
read_header(struct bytes text, struct message *message, struct buf *why)
{
	if (text.len > MAX_HEADER_BYTES)
		return fail(why, "its header is over %zu bytes", MAX_HEADER_BYTES);
	if (!(message->header = parse_object(text, "header", why)))
		return false;

	const struct json *type = json_get(message->header, "msg_type");
	message->type = json_string(type);
	return (message->type && strlen(message->type) == json_length(type)) ||
	       fail(why, "its header has no msg_type");
}

/* Gives the sections of an authentic message, or NULL. */
static const struct bytes *
unwrap(const struct bytes *parts, size_t count, struct bytes key, struct message *message,
       struct buf *why)
{
	for (; count > 0 && !is_delimiter(*parts); parts++, count--) {
		if (message->route_count == MAX_ROUTES) {
			fail(why, "it has over %d routing prefixes", MAX_ROUTES);
			return NULL;
		}
		buf_add(&message->routes[message->route_count++], parts->data, parts->len);
	}
	if (count < 2 + SECTIONS) {
		fail(why, count == 0 ? "it has no delimiter" : "it has too few parts");
		return NULL;
	}

	const struct bytes *signature = parts + 1, *sections = parts + 2;
	message_sign(key, sections, message->signature);
	if (key.len > 0 &&
	    (signature->len != SIGNATURE_CHARS ||
	     sodium_memcmp(signature->data, message->signature, SIGNATURE_CHARS) != 0)) {
		fail(why, "its signature is wrong");
		return NULL;
	}
	return sections;
}

static void
read_extras(const struct bytes *sections, size_t buffer_count, struct message *message)
{
	struct buf unused = {0};

	message->metadata = parse_object(sections[SECTION_METADATA], "metadata", &unused);
	buf_free(&unused);
	if (buffer_count > 0)
		message->buffers = xcalloc(buffer_count, sizeof(*message->buffers));
	for (const struct bytes *part = sections + SECTIONS; message->buffer_count < buffer_count;
	     part++)
		buf_add(&message->buffers[message->buffer_count++], part->data, part->len);
}

enum message_status
message_parse(const struct bytes *parts, size_t count, struct bytes key, struct message *message,
              struct buf *why)
{
	*message = (struct message){0};

	const struct bytes *sections = unwrap(parts, count, key, message, why);
	if (!sections || !read_header(sections[SECTION_HEADER], message, why))
		return MESSAGE_REFUSED;

	size_t buffer_count = parts + count - (sections + SECTIONS);

	if (buffer_count > MAX_BUFFERS) {
		fail(why, "it has over %d buffers", MAX_BUFFERS);
		return MESSAGE_BAD_CONTENT;
	}
	read_extras(sections, buffer_count, message);
	message->content = parse_object(sections[SECTION_CONTENT], "content", why);
	return message->content ? MESSAGE_GOOD : MESSAGE_BAD_CONTENT;
}

void
message_free(struct message *message)
{
	for (size_t i = 0; i < message->route_count; i++)
		buf_free(&message->routes[i]);
	for (size_t i = 0; i < message->buffer_count; i++)
		buf_free(&message->buffers[i]);
	free(message->buffers);
	json_free(message->metadata);
	json_free(message->header);
	json_free(message->content);
	*message = (struct message){0};
}
