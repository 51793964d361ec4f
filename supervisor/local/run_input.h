/*
 * What `send` feeds: a process's pipe or terminal, or the pipe of a cell. Bytes keep their order,
 * and may be sent before the run has begun.
 */
#pragma once

#include <ev.h>

#include "supervisor/net/request.h"

/* A `send` is answered once no more than this waits ahead of its bytes. */
#define INPUT_BUFFER_BYTES MIB

struct run_input {
	bool is_terminal;
	bool is_closed; /* by `eof`, or because nothing reads any more */

	/* The rest is private. */
	ev_io writer;
	ev_timer drain_poll;
	struct buf unwritten;
	struct request_queue waiting;
	struct request *draining;
	const char *refusal; /* why nothing more can be written */
	int reader;          /* of a pipe that has been ended, only to count what is left */
	uint64_t written, read, drain_to;
	struct client_watch feeder_gone;
	bool is_mid_line, has_grown, has_lost_feeder;
};

struct run_input *run_input_new(bool is_terminal);

/* Takes over a non-blocking descriptor. */
void run_input_connect(struct run_input *input, int fd);

/* Connects a new pipe, and gives its reading end; or -1, with errno. */
int run_input_open_pipe(struct run_input *input);

/* Once this request's client has gone, the pipe ends after what has been sent. */
void run_input_follow_client(struct run_input *input, const struct request *request);

/* The descriptor, or -1 before the run has begun and after its end. */
int run_input_fd(const struct run_input *input);

/* Sees that the `send` is answered. */
void run_input_send(struct run_input *input, struct request *request);

/* Call when the run ends. Fails the waiting requests. These two accept NULL. */
void run_input_end(struct run_input *input);
void run_input_free(struct run_input *input);

/* After the end: how many bytes the run has read from a pipe. */
uint64_t run_input_count_read(const struct run_input *input);
