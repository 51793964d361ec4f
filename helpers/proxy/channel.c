#include "helpers/proxy/channel.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include "common/fd.h"
#include "common/log.h"

#define READ_BYTES (256 * KIB)

void
channel_open(struct channel *channel, int fd, channel_callback *ready, void *owner)
{
	*channel = (struct channel){.fd = fd};
	ev_io_init(&channel->reader, ready, fd, EV_READ);
	ev_io_init(&channel->writer, ready, fd, EV_WRITE);
	channel->reader.data = channel->writer.data = owner;
	/* Without this, the connection is only slower. */
	(void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void
decrypt(struct channel *channel, const char *data, size_t len)
{
	char record[SSL3_RT_MAX_PLAIN_LENGTH];
	int got;

	if (len > 0 && BIO_write(SSL_get_rbio(channel->ssl), data, (int)len) != (int)len)
		fatal("out of memory");
	ERR_clear_error();
	while ((got = SSL_read(channel->ssl, record, sizeof(record))) > 0)
		buf_add(&channel->in, record, got);
	int error = SSL_get_error(channel->ssl, got);

	channel->was_secured |= channel->in.len > 0 || SSL_is_init_finished(channel->ssl);
	channel->has_ended = error != SSL_ERROR_WANT_READ;
	channel->has_failed = channel->has_ended && error != SSL_ERROR_ZERO_RETURN;
	channel->failure = channel->has_failed ? ERR_peek_last_error() : 0;
}

void
channel_start_tls(struct channel *channel, SSL *ssl)
{
	BIO *in = BIO_new(BIO_s_mem()), *out = BIO_new(BIO_s_mem());
	struct buf first = channel->in;
	bool had_ended = channel->has_ended;

	if (!in || !out)
		fatal("out of memory");
	SSL_set_bio(ssl, in, out);
	channel->ssl = ssl;
	channel->encrypted = channel->out;
	channel->in = channel->out = (struct buf){0};
	decrypt(channel, first.data, first.len);
	channel->has_ended |= had_ended;
	buf_free(&first);
}

bool
channel_is_shaking_hands(const struct channel *channel)
{
	return channel->ssl && !channel->was_secured;
}

void
channel_note_read(struct channel *channel, ssize_t got)
{
	channel->has_failed = got < 0 && errno != EAGAIN && errno != EINTR;
	channel->has_ended = got == 0 || channel->has_failed;
}

/* Many servers end TLS by just closing, so that counts as an end. HTTP has lengths of its own. */
void
channel_read(struct channel *channel)
{
	static struct buf raw;
	ssize_t got = buf_read(&raw, channel->fd, READ_BYTES);

	channel_note_read(channel, got);
	if (got > 0 && channel->ssl)
		decrypt(channel, raw.data, raw.len);
	else
		buf_add(&channel->in, raw.data, raw.len);
	buf_truncate(&raw, 0);
}

static void
encrypt_output(struct channel *channel)
{
	char piece[SSL3_RT_MAX_PLAIN_LENGTH];
	int got;

	if (!channel_is_shaking_hands(channel)) {
		ERR_clear_error();
		if (channel->out.len > 0 &&
		    SSL_write(channel->ssl, channel->out.data, (int)channel->out.len) <= 0)
			channel->takes_no_more = true;
		/* This can only fail after another fault, and the socket is then shut anyway. */
		if (channel->wants_shut && !(SSL_get_shutdown(channel->ssl) & SSL_SENT_SHUTDOWN))
			(void)SSL_shutdown(channel->ssl);
		buf_clear(&channel->out);
	} else if (channel->wants_shut || channel->has_ended) {
		buf_clear(&channel->out);
	}
	while ((got = BIO_read(SSL_get_wbio(channel->ssl), piece, sizeof(piece))) > 0)
		buf_add(&channel->encrypted, piece, got);
}

void
channel_flush(struct channel *channel)
{
	struct buf *wire = channel->ssl ? &channel->encrypted : &channel->out;

	if (channel->fd < 0)
		return;
	if (channel->ssl)
		encrypt_output(channel);
	if (channel->takes_no_more || !buf_flush(wire, channel->fd)) {
		channel->takes_no_more = true;
		buf_clear(wire);
	}
	if (channel->wants_shut && !channel->is_shut && channel_is_drained(channel)) {
		channel->is_shut = true;
		channel->takes_no_more |= shutdown(channel->fd, SHUT_WR) < 0;
	}
}

void
channel_shut(struct channel *channel)
{
	channel->wants_shut = true;
}

bool
channel_is_drained(const struct channel *channel)
{
	return channel->out.len == 0 && channel->encrypted.len == 0;
}

void
channel_watch(struct channel *channel, bool wants_input)
{
	bool has_output = (channel->ssl ? channel->encrypted.len : channel->out.len) > 0;

	if (channel->fd < 0)
		return;
	(wants_input && !channel->has_ended ? ev_io_start : ev_io_stop)(EV_DEFAULT,
	                                                                &channel->reader);
	(has_output ? ev_io_start : ev_io_stop)(EV_DEFAULT, &channel->writer);
}

void
channel_unwatch(struct channel *channel)
{
	ev_io_stop(EV_DEFAULT, &channel->reader);
	ev_io_stop(EV_DEFAULT, &channel->writer);
}

int
channel_release(struct channel *channel)
{
	int fd = channel->fd;

	channel_unwatch(channel);
	SSL_free(channel->ssl);
	buf_free(&channel->in);
	buf_free(&channel->out);
	buf_free(&channel->encrypted);
	*channel = (struct channel){.fd = -1};
	return fd;
}

void
channel_close(struct channel *channel)
{
	int fd = channel_release(channel);

	fd_close(&fd);
}
