/* The reading end of a worker's stdout or stderr, which gives valid UTF-8 or bytes. */
#pragma once

#include <ev.h>

#include "common/utf8.h"

struct output_pipe;
typedef void output_pipe_handler(struct output_pipe *pipe, const char *text, size_t len);

struct output_pipe {
	void *context;

	output_pipe_handler *handle;
	bool is_raw; /* the owner may set this, to get the bytes as they are */
	bool is_held;
	ev_io reader;
	ev_timer pause;
	struct utf8_decoder decoder;
};

/* Takes over a non-blocking descriptor, or -1. */
void output_pipe_open(struct output_pipe *pipe, int fd, output_pipe_handler *handle, void *context);

/* Reads only what is in the pipe now, however fast the pipe is refilled. */
void output_pipe_drain(struct output_pipe *pipe);

/* While the pipe is held, only output_pipe_drain() reads it. */
void output_pipe_hold(struct output_pipe *pipe, bool is_held);

/* Flushes an incomplete UTF-8 sequence, as U+FFFD. */
void output_pipe_end_text(struct output_pipe *pipe);

void output_pipe_close(struct output_pipe *pipe);
