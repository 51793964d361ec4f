#include "client/jupyter/channels.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/random.h"
#include "common/strlist.h"
#include "protocol/json_write.h"

#define MAX_CONNECTION_FILE_BYTES MIB

/* ZeroMQ disconnects a peer that sends a larger part. A cell meets the frame cap long before. */
#define MAX_PART_BYTES (256 * MIB)

/* The queue for each front end. Past this limit, ZeroMQ drops messages. */
#define MAX_UNSENT_MESSAGES 100000

/* ZeroMQ has no limit in bytes, so the large parts in its queues are counted here. */
#define LARGE_PART_BYTES (4 * KIB)
#define MAX_UNSENT_BYTES (128 * MIB)
#define STALL_SECONDS 10

static atomic_size_t unsent_bytes;

/* How long unsent messages may delay the exit. */
#define LINGER_MS 1000

#define REMEMBERED_SIGNATURES 65536

struct channels {
	void *context;
	void *sockets[CHANNELS];
	struct endpoints endpoints;
	pthread_t heartbeat_thread;
	bool has_heartbeat_thread, was_subscribed;

	char session[33];
	uint64_t sent;
	double congested_since; /* or 0 */
	struct buf content, metadata;
	struct buf *buffers;
	size_t buffer_count;

	/* The first bytes of each recent signature, in a ring. */
	uint64_t signatures[REMEMBERED_SIGNATURES];
	size_t received;
};

/* The heartbeat's peer is a REQ socket, whose envelope a ROUTER echoes with the rest. */
static const int socket_types[CHANNELS] = {
    [CHANNEL_SHELL] = ZMQ_ROUTER, [CHANNEL_CONTROL] = ZMQ_ROUTER,   [CHANNEL_STDIN] = ZMQ_ROUTER,
    [CHANNEL_IOPUB] = ZMQ_XPUB,   [CHANNEL_HEARTBEAT] = ZMQ_ROUTER,
};

static const char *
last_error(void)
{
	return zmq_strerror(errno);
}

static bool
set_option(void *socket, int option, int value)
{
	return zmq_setsockopt(socket, option, &value, sizeof(value)) == 0;
}

static bool
encrypt_socket(void *socket, const char *secret_key)
{
	return !secret_key ||
	       (set_option(socket, ZMQ_CURVE_SERVER, 1) &&
	        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret_key, strlen(secret_key) + 1) ==
	            0) ||
	       complain("cannot encrypt with the connection file's \"curve_secretkey\": %s",
	                zmq_has("curve") ? "it is not Z85" : "this libzmq was built without CURVE");
}

static bool
listen_on(struct channels *channels, enum channel channel)
{
	const char *address = channels->endpoints.addresses[channel];
	void *socket = zmq_socket(channels->context, socket_types[channel]);
	bool is_router = socket_types[channel] == ZMQ_ROUTER;
	bool is_ipv6 =
	    starts_with(address, "tcp:") && strchr(address + 4, ':') != strrchr(address, ':');
	int64_t most = MAX_PART_BYTES;

	channels->sockets[channel] = socket;
	if (socket && !encrypt_socket(socket, channels->endpoints.curve_secret_key))
		return false;
	/* ZMQ_ROUTER_HANDOVER lets a front end reconnect under its old identity. */
	return (socket && set_option(socket, ZMQ_LINGER, LINGER_MS) &&
	        set_option(socket, ZMQ_SNDHWM, MAX_UNSENT_MESSAGES) &&
	        set_option(socket, ZMQ_IPV6, is_ipv6) &&
	        zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &most, sizeof(most)) == 0 &&
	        (!is_router || set_option(socket, ZMQ_ROUTER_HANDOVER, 1)) &&
	        (channel != CHANNEL_STDIN || set_option(socket, ZMQ_ROUTER_MANDATORY, 1)) &&
	        zmq_bind(socket, address) == 0) ||
	       complain("cannot listen on %s: %s", address, last_error());
}

static void *
echo_heartbeats(void *socket)
{
	while (zmq_proxy(socket, socket, NULL) < 0 && errno == EINTR)
		continue;
	if (errno != ETERM)
		fatal("the heartbeat has failed: %s", last_error());
	return NULL;
}

static bool
start(struct channels *channels)
{
	if (sodium_init() < 0 || !(channels->context = zmq_ctx_new()))
		return complain("cannot set up libsodium and libzmq: %m");
	for (enum channel channel = 0; channel < CHANNELS; channel++)
		if (!listen_on(channels, channel))
			return false;
	errno = pthread_create(&channels->heartbeat_thread, NULL, echo_heartbeats,
	                       channels->sockets[CHANNEL_HEARTBEAT]);
	channels->has_heartbeat_thread = errno == 0;
	return channels->has_heartbeat_thread || complain("cannot start a thread: %m");
}

static bool
read_endpoints(const char *path, struct endpoints *endpoints)
{
	struct buf text = {0}, why = {0};
	bool ok = (file_read(path, MAX_CONNECTION_FILE_BYTES, &text) || fail(&why, "%m")) &&
	          endpoints_parse(buf_string(&text), text.len, endpoints, &why);

	if (!ok)
		complain("cannot use the connection file %s: %s", path, buf_string(&why));
	buf_free(&text);
	buf_free(&why);
	return ok;
}

struct channels *
channels_open(const char *connection_file)
{
	struct channels *channels = xcalloc(1, sizeof(*channels));

	random_hex(channels->session, sizeof(channels->session));
	if (read_endpoints(connection_file, &channels->endpoints) && start(channels))
		return channels;
	channels_close(channels);
	return NULL;
}

void
channels_close(struct channels *channels)
{
	if (channels->has_heartbeat_thread &&
	    (zmq_ctx_shutdown(channels->context) < 0 ||
	     (errno = pthread_join(channels->heartbeat_thread, NULL))))
		fatal("cannot stop the heartbeat: %s", last_error());
	for (size_t i = 0; i < CHANNELS; i++)
		if (channels->sockets[i] && zmq_close(channels->sockets[i]) < 0)
			fatal("cannot close a socket: %s", last_error());
	if (channels->context && TEMP_FAILURE_RETRY(zmq_ctx_term(channels->context)) < 0)
		fatal("cannot close the sockets: %s", last_error());
	endpoints_free(&channels->endpoints);
	buf_free(&channels->content);
	buf_free(&channels->metadata);
	free(channels);
}

zmq_pollitem_t
channels_item(const struct channels *channels, enum channel channel)
{
	return (zmq_pollitem_t){.socket = channels->sockets[channel], .events = ZMQ_POLLIN};
}

void
channels_await_subscriber(const struct channels *channels, long timeout_ms)
{
	zmq_pollitem_t item = channels_item(channels, CHANNEL_IOPUB);

	if (!channels->was_subscribed && zmq_poll(&item, 1, timeout_ms) < 0 && errno != EINTR)
		fatal("cannot wait for a subscriber: %s", last_error());
}

static struct bytes
bytes_of(const struct buf *buf)
{
	return (struct bytes){buf->len ? buf->data : "", buf->len};
}

/* Reads a whole message, and keeps one part more than a message may have. Returns the count. */
static size_t
read_parts(void *socket, zmq_msg_t ***parts)
{
	size_t count = 0;

	for (bool more = true; more;) {
		/* A part must not move, since a short one holds its own data. */
		zmq_msg_t *part = xcalloc(1, sizeof(*part));

		zmq_msg_init(part);
		bool got = TEMP_FAILURE_RETRY(zmq_msg_recv(part, socket, ZMQ_DONTWAIT)) >= 0;
		if (!got && errno != EAGAIN)
			fatal("cannot receive a message: %s", last_error());
		more = got && zmq_msg_more(part);
		if (got && count <= MAX_PARTS) {
			*parts = xreallocarray(*parts, count + 1, sizeof(zmq_msg_t *));
			(*parts)[count++] = part;
		} else {
			zmq_msg_close(part);
			free(part);
		}
	}
	return count;
}

static bool
is_fresh(struct channels *channels, const char *signature)
{
	uint64_t start;

	if (sodium_hex2bin((unsigned char *)&start, sizeof(start), signature, 2 * sizeof(start),
	                   NULL, NULL, NULL) < 0)
		return false;
	for (size_t i = 0; i < MIN(channels->received, REMEMBERED_SIGNATURES); i++)
		if (channels->signatures[i] == start)
			return false;
	channels->signatures[channels->received++ % REMEMBERED_SIGNATURES] = start;
	return true;
}

static struct request *
authenticate(struct channels *channels, enum channel channel, const struct bytes *parts,
             size_t count)
{
	struct request *request = xcalloc(1, sizeof(*request));
	struct bytes key = bytes_of(&channels->endpoints.key);
	struct buf parent = {0};

	request->channel = channel;
	if (message_parse(parts, count, key, &request->message, &request->fault) == MESSAGE_REFUSED)
		log_warning("dropped a message: %s", buf_string(&request->fault));
	else if (key.len > 0 && !is_fresh(channels, request->message.signature))
		log_warning("dropped a message: it is a replay");
	else
		json_put_value(&parent, NULL, request->message.header);
	if (parent.len > 0) {
		request->parent = buf_take(&parent);
		return request;
	}
	request_free(request);
	return NULL;
}

struct request *
channels_receive(struct channels *channels, enum channel channel)
{
	zmq_msg_t **held = NULL;
	size_t count = read_parts(channels->sockets[channel], &held);
	struct bytes *parts = xcalloc(count + 1, sizeof(*parts));
	struct request *request = NULL;

	for (size_t i = 0; i < count; i++)
		parts[i] = (struct bytes){zmq_msg_data(held[i]), zmq_msg_size(held[i])};
	if (count > 0 && channel == CHANNEL_IOPUB)
		channels->was_subscribed = true;
	else if (count > 0)
		request = authenticate(channels, channel, parts, count);
	for (size_t i = 0; i < count; i++) {
		zmq_msg_close(held[i]);
		free(held[i]);
	}
	free(held);
	free(parts);
	return request;
}

void
request_free(struct request *request)
{
	if (!request)
		return;
	message_free(&request->message);
	buf_free(&request->fault);
	free(request->parent);
	free(request);
}

struct buf *
channels_begin(struct channels *channels)
{
	buf_clear(&channels->content);
	json_open(&channels->content, NULL, '{');
	return &channels->content;
}

void
channels_set_metadata(struct channels *channels, const struct json *metadata)
{
	if (json_type(metadata) == JSON_OBJECT)
		json_put_value(&channels->metadata, NULL, metadata);
}

struct buf *
channels_add_buffer(struct channels *channels)
{
	channels->buffers =
	    xreallocarray(channels->buffers, channels->buffer_count + 1, sizeof(struct buf));
	channels->buffers[channels->buffer_count] = (struct buf){0};
	return &channels->buffers[channels->buffer_count++];
}

static void
clear_extras(struct channels *channels)
{
	while (channels->buffer_count > 0)
		buf_free(&channels->buffers[--channels->buffer_count]);
	free(channels->buffers);
	channels->buffers = NULL;
	buf_clear(&channels->metadata);
}

static void
write_header(struct channels *channels, const char *type, struct buf *out)
{
	char id[64], seconds[32], date[64];
	struct timespec now;
	struct tm fields;

	if (clock_gettime(CLOCK_REALTIME, &now) < 0 || !gmtime_r(&now.tv_sec, &fields) ||
	    strftime(seconds, sizeof(seconds), "%FT%T", &fields) == 0)
		fatal("cannot tell the time: %m");
	snprintf(date, sizeof(date), "%s.%06ldZ", seconds, now.tv_nsec / 1000);
	snprintf(id, sizeof(id), "%s_%" PRIu64, channels->session, ++channels->sent);
	json_open(out, NULL, '{');
	json_put_string(out, "msg_id", id);
	json_put_string(out, "session", channels->session);
	json_put_string(out, "username", "kernel");
	json_put_string(out, "date", date);
	json_put_string(out, "msg_type", type);
	json_put_string(out, "version", MESSAGING_VERSION);
	json_close(out, '}');
}

bool
channels_are_congested(struct channels *channels)
{
	if (unsent_bytes <= MAX_UNSENT_BYTES)
		channels->congested_since = 0;
	else if (channels->congested_since == 0)
		channels->congested_since = clock_now();
	return channels->congested_since > 0 &&
	       clock_now() < channels->congested_since + STALL_SECONDS;
}

/* Runs in ZeroMQ's thread. */
static void
release_part(void *data, void *len)
{
	unsent_bytes -= (uintptr_t)len;
	free(data);
}

static int
send_part(void *socket, struct bytes part, int flags)
{
	zmq_msg_t message;

	if (part.len < LARGE_PART_BYTES)
		return TEMP_FAILURE_RETRY(zmq_send(socket, part.data, part.len, flags));
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the callback is given one word. */
	void *len = (void *)(uintptr_t)part.len;

	if (zmq_msg_init_data(&message, memcpy(xcalloc(1, part.len), part.data, part.len), part.len,
	                      release_part, len) < 0)
		fatal("cannot send a message: %s", last_error());
	unsent_bytes += part.len;

	int sent = TEMP_FAILURE_RETRY(zmq_msg_send(&message, socket, flags)), cause = errno;

	zmq_msg_close(&message);
	errno = cause;
	return sent;
}

/* Only a mandatory route can fail, and then at the first part, so nothing is left half sent. */
static bool
write_parts(void *socket, const struct bytes *parts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int flags = ZMQ_DONTWAIT | (i + 1 < count ? ZMQ_SNDMORE : 0);

		if (send_part(socket, parts[i], flags) >= 0)
			continue;
		if (i > 0 || (errno != EHOSTUNREACH && errno != EAGAIN))
			fatal("cannot send a message: %s", last_error());
		return false;
	}
	return true;
}

/* `asker` gives the route, and is NULL on IOPub. */
static bool
send_message(struct channels *channels, enum channel channel, const struct request *asker,
             const char *parent, const char *type)
{
	struct bytes *parts =
	    xcalloc(MAX_ROUTES + 2 + SECTIONS + channels->buffer_count, sizeof(*parts));
	char signature[SIGNATURE_CHARS + 1];
	struct buf header = {0};
	size_t count = 0;

	write_header(channels, type, &header);
	json_close(&channels->content, '}');
	if (channels->metadata.len == 0)
		buf_add_string(&channels->metadata, "{}");

	struct bytes sections[SECTIONS] = {bytes_of(&header),
	                                   {parent, strlen(parent)},
	                                   bytes_of(&channels->metadata),
	                                   bytes_of(&channels->content)};
	message_sign(bytes_of(&channels->endpoints.key), sections, signature);

	if (!asker)
		parts[count++] = (struct bytes){type, strlen(type)}; /* the topic */
	for (; asker && count < asker->message.route_count; count++)
		parts[count] = bytes_of(&asker->message.routes[count]);
	parts[count++] = (struct bytes){MESSAGE_DELIMITER, strlen(MESSAGE_DELIMITER)};
	parts[count++] = (struct bytes){signature, strlen(signature)};
	for (size_t i = 0; i < SECTIONS; i++)
		parts[count++] = sections[i];
	for (size_t i = 0; i < channels->buffer_count; i++)
		parts[count++] = bytes_of(&channels->buffers[i]);

	bool sent = write_parts(channels->sockets[channel], parts, count);
	clear_extras(channels);
	buf_free(&header);
	free(parts);
	return sent;
}

void
channels_publish(struct channels *channels, const char *parent, const char *type)
{
	bool is_large = channels->content.len >= LARGE_PART_BYTES || channels->buffer_count > 0;

	if (is_large && !channels_are_congested(channels) && channels->congested_since > 0) {
		log_warning("dropped a %s, since a front end has stopped reading", type);
		clear_extras(channels);
		return;
	}
	send_message(channels, CHANNEL_IOPUB, NULL, parent, type);
}

void
channels_reply(struct channels *channels, const struct request *request)
{
	const char *asked = request->message.type;
	char *type = xasprintf("%.*s_reply", (int)(strlen(asked) - strlen("_request")), asked);

	send_message(channels, request->channel, request, request->parent, type);
	free(type);
}

bool
channels_ask(struct channels *channels, const struct request *request)
{
	return send_message(channels, CHANNEL_STDIN, request, request->parent, "input_request");
}
