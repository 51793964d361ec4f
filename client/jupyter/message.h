/*
 * Jupyter's wire format: routing prefixes, a delimiter, a signature and four JSON objects.
 * These are pure functions of their arguments, and take any bytes at all.
 */
#pragma once

#include "protocol/json.h"

#define MESSAGE_DELIMITER "<IDS|MSG>"

/* Parts after the sections are a comm's binary buffers. */
#define MAX_ROUTES 16
#define MAX_BUFFERS 50000
#define MAX_PARTS (MAX_ROUTES + 2 + SECTIONS + MAX_BUFFERS)

#define MAX_HEADER_BYTES (64 * KIB)
#define MAX_CONTENT_VALUES 100000 /* apart from those in a comm's `data` */

#define SIGNATURE_CHARS 64

enum section {
	SECTION_HEADER,
	SECTION_PARENT,
	SECTION_METADATA,
	SECTION_CONTENT,
	SECTIONS
};

struct bytes {
	const char *data;
	size_t len;
};

/* A message owns all that it points to. */
struct message {
	struct buf routes[MAX_ROUTES];
	size_t route_count;
	char signature[SIGNATURE_CHARS + 1]; /* "" if there is no key */
	struct json *header;
	const char *type;
	struct json *metadata; /* NULL if it is no object */
	struct json *content;  /* in which `data` is opaque */
	struct buf *buffers;
	size_t buffer_count;
};

enum message_status {
	MESSAGE_GOOD,
	MESSAGE_BAD_CONTENT, /* authentic, and lacks only `content`, so it can be answered */
	MESSAGE_REFUSED,
};

/* No JSON is read before the signature is checked. Free the message whatever the result. */
enum message_status message_parse(const struct bytes *parts, size_t count, struct bytes key,
                                  struct message *message, struct buf *why);
void message_free(struct message *message);

/* HMAC-SHA256 in hexadecimal. An empty key turns signing off, and gives "". */
void message_sign(struct bytes key, const struct bytes sections[SECTIONS],
                  char signature[SIGNATURE_CHARS + 1]);
