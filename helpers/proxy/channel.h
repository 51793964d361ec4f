/*
 * One side of a connection: a non-blocking socket with buffers, and perhaps TLS. The owner consumes
 * from `in`, appends to `out`, and says when to read and write.
 */
#pragma once

#include <ev.h>
#include <openssl/ssl.h>

#include "common/buf.h"

struct channel {
	int fd; /* -1 while closed */
	struct buf in, out;
	bool has_ended;        /* nothing more will come into `in` */
	bool has_failed;       /* and that was by a reset, or a fault in TLS */
	bool takes_no_more;    /* a write has failed, so `out` is dropped */
	unsigned long failure; /* OpenSSL's error, or 0 */
	SSL *ssl;
	bool was_secured; /* the handshake has been finished */

	struct buf encrypted; /* to be written */
	bool wants_shut, is_shut;
	ev_io reader, writer;
};

typedef void channel_callback(struct ev_loop *loop, ev_io *watcher, int events);

/* Takes over the socket. `ready` is called for both watchers, whose `data` is `owner`. */
void channel_open(struct channel *channel, int fd, channel_callback *ready, void *owner);

/* Takes over `ssl`. What is in `in` already is the start of the handshake. */
void channel_start_tls(struct channel *channel, SSL *ssl);
bool channel_is_shaking_hands(const struct channel *channel);

void channel_read(struct channel *channel);
void channel_flush(struct channel *channel);

/* Takes the result of a read that the owner has made on the socket, with its errno. */
void channel_note_read(struct channel *channel, ssize_t got);

/* Ends this direction, once all has been flushed. */
void channel_shut(struct channel *channel);
bool channel_is_drained(const struct channel *channel);

/* Watches for reading if that is wanted and possible, and for writing if there is need. */
void channel_watch(struct channel *channel, bool wants_input);
void channel_unwatch(struct channel *channel);

/* Frees all, and gives the socket, or -1. */
int channel_release(struct channel *channel);
void channel_close(struct channel *channel);
