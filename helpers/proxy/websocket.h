/*
 * Masks secrets in the WebSocket frames that a server sends (RFC 6455), across a message's
 * fragments too. A frame keeps its size unless it is over 1 MiB, or ends in what may begin a
 * secret. No I/O.
 */
#pragma once

#include <stdint.h>

#include "helpers/proxy/mask.h"

/* Starts as zeros. */
struct websocket {
	bool is_in_frame, is_last_frame;
	uint8_t opcode;     /* for the next data frame that is written */
	uint64_t left;      /* of the frame that is being read */
	struct buf payload; /* masked, and not yet written */
};

/* Consumes what it can of `in`. False for a frame that cannot be searched. */
bool websocket_pass(struct websocket *websocket, struct masker *masker, struct buf *in,
                    struct buf *out);
void websocket_free(struct websocket *websocket);
