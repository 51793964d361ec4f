/*
 * Passes bytes both ways between two non-blocking stream sockets, on libev's default loop. A side
 * is read only as fast as the other takes, the end of one direction leaves the other open, and a
 * reset is passed on as a reset. The process must ignore SIGPIPE.
 */
#pragma once

#include <ev.h>

#include "common/buf.h"

struct relay;

struct relay_side {
	struct relay *relay;
	ev_io reader, writer;
	struct buf unsent; /* to this side */
	bool has_ended;    /* nothing more will be read from this side */
	bool is_shut;      /* nothing more will be written to this side */
};

/* Starts as zeros. */
struct relay {
	/* The owner sets these before the start, and may put first bytes in a side's `unsent`. */
	void (*ended)(struct relay *relay); /* from the loop, after relay_stop(). It may free */
	double idle_seconds;                /* with no byte either way; 0 for no limit */
	struct relay_side sides[2];

	ev_timer idle;
	bool is_running, is_paused, was_reset;
	bool was_idle; /* for `ended` to read */
};

/* Takes over the sockets, which become sides[0] and sides[1]. */
void relay_start(struct relay *relay, int first, int second);
void relay_pause(struct relay *relay, bool is_paused);

/* Closes the sockets, with a reset if the relay was not done. `ended` is not called. */
void relay_stop(struct relay *relay);

/*
 * One step in one direction, for an owner with watchers of its own: moves at most `limit` bytes, by
 * splice(2). What `to` does not take is put in `unsent`, which must be empty; if `to` has failed,
 * writing that will fail too. Returns as read(2) does.
 */
ssize_t relay_move(int from, int to, size_t limit, struct buf *unsent);

/* Closes a socket so that its peer sees a failure, and not an end. */
void relay_reset_socket(int *fd);
