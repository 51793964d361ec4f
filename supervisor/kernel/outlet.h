/* The reading end of a worker's stdout or stderr, which gives valid UTF-8. */
#pragma once

#include <ev.h>

#include "common/utf8.h"

struct outlet;
typedef void outlet_handler(struct outlet *outlet, const char *text, size_t len);

struct outlet {
	void *context;

	outlet_handler *handle;
	ev_io reader;
	ev_timer rest;
	struct utf8_decoder decoder;
};

/* Takes over a non-blocking descriptor, or -1. */
void outlet_open(struct outlet *outlet, int fd, outlet_handler *handle, void *context);

/* Reads what is there now, and no more, however fast it is refilled. */
void outlet_drain(struct outlet *outlet);

/* Ends a text: half a character that is held back becomes U+FFFD. */
void outlet_end_text(struct outlet *outlet);

void outlet_close(struct outlet *outlet);
