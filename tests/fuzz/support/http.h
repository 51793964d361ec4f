/* What the fuzz targets of the proxy's HTTP share: one secret, and a second reading of its output.
 */
#pragma once

#include "helpers/proxy/exchange.h"
#include "tests/fuzz/support/fuzz.h"

#define VALUE "hunter/2"
#define SECRETS_HOST "api.test:8"

static inline void
load_secret(void)
{
	static const char text[] =
	    "[{\"name\":\"A\",\"value\":\"" VALUE "\",\"hosts\":[\"" SECRETS_HOST
	    "\"],\"placeholder\":\"placeholder-of-A\"}]";
	static struct json *secrets;

	if (!secrets)
		REQUIRE(secrets_load(secrets = json_try(text, strlen(text)), &(struct buf){0}));
}

static inline bool
has_value(const struct buf *text)
{
	return text->len > 0 && memmem(text->data, text->len, VALUE, strlen(VALUE));
}

/* Moves the next piece of the input, or all that is left, to `in`. */
static inline void
take_input(const char **data, size_t *len, bool in_pieces, struct buf *in)
{
	size_t piece = in_pieces && *len > 0 ? choose_piece(*len) : *len;

	buf_add(in, *data, piece);
	*data += piece;
	*len -= piece;
}

/* Requires a whole message at the start of `in`, and appends it without its framing. */
static inline void
read_again(struct message *message, enum http_parser_type type, struct buf *in, struct buf *plain)
{
	message_reset(message, type);
	REQUIRE(message_read_head(message, in) == STEP_DONE);
	REQUIRE(message_read_body(message, in, true, plain) == STEP_DONE);
	buf_printf(plain, "\n%s\n", buf_string(&message->start));
	strlist_pack(&message->names, plain);
	strlist_pack(&message->values, plain);
}
