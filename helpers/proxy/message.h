/*
 * Reads one HTTP/1 request or response, with libhttp-parser, and refuses headers that two parsers
 * might read differently. Functions consume from `in` up to the end of their part. No I/O.
 */
#pragma once

#include <http_parser.h>

#include "common/strlist.h"

enum step {
	STEP_WAITING,
	STEP_DONE,
	STEP_FAILED
};

enum body_framing {
	BODY_COUNTED,
	BODY_CHUNKED,
	BODY_UNTIL_END
};

struct message {
	http_parser parser; /* has the method, version and status */
	bool has_begun, has_head, is_complete;
	bool is_too_large; /* after a failure, or else: */
	const char *fault;

	struct buf start;             /* a request's target, or a response's reason */
	struct strlist names, values; /* the headers, and after the body its trailers too */
	size_t header_count;
	bool keeps_alive, upgrades;
	bool has_length;
	uint64_t length;
	enum body_framing framing;
	uint64_t left; /* of a counted body */

	bool answers_head; /* set before reading a response to HEAD */
	struct buf name, value, *body;
	bool has_value;
};

/* Also frees what the struct held. It must be zeros at first. */
void message_reset(struct message *message, enum http_parser_type type);

enum step message_read_head(struct message *message, struct buf *in);

/* Appends the body without its framing. `has_ended` says that nothing follows `in`. */
enum step message_read_body(struct message *message, struct buf *in, bool has_ended,
                            struct buf *body);

/* The first header of that name, or NULL; and how many there are. */
const char *message_header(const struct message *message, const char *name);
size_t message_count(const struct message *message, const char *name);
