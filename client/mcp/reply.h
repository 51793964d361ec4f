/* All messages to the host. A reply is in the revision of its request. Tokens are JSON already. */
#pragma once

#include "client/mcp/message.h"
#include "protocol/json_write.h"

/*
 * The official clients drop the connection once they hold 10 MiB, and that counts whatever they
 * read together with a message's end. Only a tool's result can come near: its text and images, as
 * encoded, must be within MAX_CONTENT_BYTES.
 */
#define MAX_REPLY_BYTES (10 * MIB - 256 * KIB)
#define MAX_CONTENT_BYTES (MAX_REPLY_BYTES - 4 * KIB)

/* The longest base64 of an image that the common model APIs take. */
#define MAX_IMAGE_CHARS ((size_t)5000000)

/* reply_begin() opens `result` in an empty buffer. reply_end() closes, sends and frees it. */
void reply_begin(struct buf *out, const struct mcp_caller *caller);
void reply_end(struct buf *out);

/* Members of a result. */
void reply_put_server_info(struct buf *out, const char *key);
void reply_put_versions(struct buf *out, const char *key);

/* reply_begin() and reply_end() for a tool's result, whose content is added in between. */
void reply_begin_content(struct buf *out, const struct mcp_caller *caller);
void reply_put_text(struct buf *out, const char *text, size_t len);
void reply_put_image(struct buf *out, const char *mime_type, const char *base64);
void reply_end_content(struct buf *out, bool is_error);

/* A whole result of a tool, of at most MAX_MESSAGE_CHARS. */
void reply_text(const struct mcp_caller *caller, bool is_error, const char *format, ...)
    PRINTF_LIKE(3);

void reply_fault(const struct mcp_caller *caller, enum mcp_fault fault, const char *why);
void reply_unsupported(const struct mcp_caller *caller, const char *version, const char *why);

/* Accepts an empty subscription, since nothing that a host could listen for ever changes. */
void reply_subscribed(const struct mcp_caller *caller);

void reply_progress(const char *token, int64_t count, const char *message);

/* Cuts the middle out of valid text that has more than `max_chars`. Gives how many it kept. */
size_t reply_shorten(struct buf *text, size_t max_chars);
