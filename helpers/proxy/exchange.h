/*
 * One HTTP request on its way to a server, and the response on its way back. Both are written anew
 * from what was parsed, so a server cannot read a request where the proxy saw a body. Secrets are
 * put into the one, and masked in the other. Functions consume from `in`, and append to `out`.
 * No I/O.
 */
#pragma once

#include "helpers/proxy/destination.h"
#include "helpers/proxy/websocket.h"

struct exchange {
	/* The owner reads the request's head, and sets these before exchange_begin(). */
	struct message request;
	const struct destination *destination;
	const char *path;
	bool goes_to_proxy;            /* the user's own, which needs the whole URL */
	const char *proxy_credentials; /* for that proxy, in base64; or NULL */

	/* The owner may read these. */
	bool has_answered; /* a final head has been written, so a failure can have no response */
	bool closes;       /* the connections end with this response */
	bool is_upgraded;  /* after the response, neither side speaks HTTP */
	secret_set secrets;
	struct message response;

	bool asks_upgrade, has_noted_masking;
	secret_set in_headers, elsewhere, noted; /* placeholders that were passed on */
	struct masker masker;
	struct websocket websocket;
};

/* Also frees what the struct held. It must be zeros at first. */
void exchange_reset(struct exchange *exchange);

/* Writes the request's head. */
bool exchange_begin(struct exchange *exchange, struct buf *out, struct problem *problem);

/* `has_ended` says that nothing follows `in`. */
enum step exchange_pass_request(struct exchange *exchange, struct buf *in, bool has_ended,
                                struct buf *out, struct problem *problem);
enum step exchange_pass_response(struct exchange *exchange, struct buf *in, bool has_ended,
                                 struct buf *out, struct problem *problem);

/* What the server sends after an upgrade. */
bool exchange_pass_upgraded(struct exchange *exchange, struct buf *in, struct buf *out,
                            struct problem *problem);

/* How many of the server's next bytes the owner may pass on itself, and then how many it has. */
size_t exchange_verbatim(const struct exchange *exchange);
void exchange_skip(struct exchange *exchange, size_t len);

/* Gives each thing that the user should hear of once, until it returns false. */
bool exchange_take_notice(struct exchange *exchange, struct problem *notice);
