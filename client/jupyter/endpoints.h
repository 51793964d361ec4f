/* A connection file: where Jupyter wants a kernel to listen, and the key that it signs with. */
#pragma once

#include "common/buf.h"

enum channel {
	CHANNEL_SHELL,
	CHANNEL_CONTROL,
	CHANNEL_STDIN,
	CHANNEL_IOPUB,
	CHANNEL_HEARTBEAT,
	CHANNELS
};

struct endpoints {
	char *addresses[CHANNELS]; /* for zmq_bind() */
	struct buf key;
	char *curve_secret_key; /* in Z85; NULL if the sockets are not encrypted */
};

/* Call endpoints_free() even after a failure. */
bool endpoints_parse(const char *text, size_t len, struct endpoints *endpoints, struct buf *why);
void endpoints_free(struct endpoints *endpoints);
