#include "supervisor/sandbox/proxy.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "protocol/json_write.h"

#define READ_SIZE (16 * KIB)
#define CONFIRM_SECONDS 10

static const struct proxy_handlers *handlers;
static LIST_HEAD(, proxy) proxies;

/* Waits are completed from here, since completing one can end a session and free its proxy. */
static TAILQ_HEAD(, proxy_wait) finished = TAILQ_HEAD_INITIALIZER(finished);
static ev_idle finisher; /* never started, only fed */

static void
on_finished(struct ev_loop *loop UNUSED, ev_idle *watcher UNUSED, int events UNUSED)
{
	struct proxy_wait *wait;

	while ((wait = TAILQ_FIRST(&finished))) {
		TAILQ_REMOVE(&finished, wait, entry);
		wait->done(wait);
	}
}

void
proxy_register(const struct proxy_handlers *given)
{
	handlers = given;
	ev_idle_init(&finisher, on_finished);
}

static void
note_answered(struct proxy *proxy, uint64_t count)
{
	struct proxy_wait *wait;

	proxy->answered = MIN(count, proxy->sent);
	deadline_set(&proxy->deadline, proxy->answered < proxy->sent ? CONFIRM_SECONDS : 0);
	while ((wait = TAILQ_FIRST(&proxy->waits)) && wait->ticket <= proxy->answered) {
		TAILQ_REMOVE(&proxy->waits, wait, entry);
		TAILQ_INSERT_TAIL(&finished, wait, entry);
		ev_feed_event(EV_DEFAULT, &finisher, EV_CUSTOM);
	}
}

static void
take_line(struct proxy *proxy, const struct line *line)
{
	struct json *event = line->text ? json_try(line->text, line->len) : NULL;
	const struct json *name = json_get(event, "event");

	if (!name)
		subprocess_kill(&proxy->activation.process);
	else if (json_equals(name, "forgotten") || json_equals(name, "synced"))
		note_answered(proxy, proxy->answered + 1);
	else
		handlers->event(proxy, event);
	json_free(event);
}

static size_t
read_once(struct proxy *proxy)
{
	char bytes[READ_SIZE];
	ssize_t got = read(proxy->reader.fd, bytes, sizeof(bytes));
	const char *data = bytes;
	size_t left = MAX(got, 0);
	struct line line;

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		ev_io_stop(EV_DEFAULT, &proxy->reader);
	while (line_reader_next(&proxy->lines, &data, &left, &line))
		take_line(proxy, &line);
	return MAX(got, 0);
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	read_once(CONTAINER_OF(watcher, struct proxy, reader));
}

void
proxy_drain(struct proxy *proxy)
{
	int waiting;

	if (proxy->reader.fd < 0 || ioctl(proxy->reader.fd, FIONREAD, &waiting) < 0)
		return;
	for (size_t got = 1; waiting > 0 && got > 0; waiting -= (int)got)
		got = read_once(proxy);
}

/* A write fails only if the program has gone, and its end is then about to be reported. */
static void
on_writable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct proxy *proxy = CONTAINER_OF(watcher, struct proxy, writer);

	if (watcher->fd < 0 || !buf_flush(&proxy->out, watcher->fd))
		buf_free(&proxy->out);
	(proxy->out.len > 0 ? ev_io_start : ev_io_stop)(loop, watcher);
}

struct buf *
proxy_begin(struct proxy *proxy, const char *op)
{
	buf_add_char(&proxy->out, '{');
	json_put_string(&proxy->out, "op", op);
	return &proxy->out;
}

void
proxy_send(struct proxy *proxy)
{
	buf_add_string(&proxy->out, "}\n");
	on_writable(EV_DEFAULT, &proxy->writer, EV_WRITE);
}

static uint64_t
send_confirmed(struct proxy *proxy, const char *op)
{
	if (proxy->answered == proxy->sent)
		deadline_set(&proxy->deadline, CONFIRM_SECONDS);
	proxy_begin(proxy, op);
	proxy_send(proxy);
	return ++proxy->sent;
}

void
proxy_forget(struct proxy *proxy)
{
	if (proxy->reader.fd >= 0)
		proxy->last_forget = send_confirmed(proxy, "forget");
}

bool
proxies_are_forgetting(void)
{
	const struct proxy *proxy;

	LIST_FOREACH (proxy, &proxies, entry)
		if (proxy->answered < proxy->last_forget)
			return true;
	return false;
}

bool
proxy_sync(struct proxy *proxy, struct proxy_wait *wait, void (*done)(struct proxy_wait *))
{
	if (proxy->reader.fd < 0)
		return false;
	*wait = (struct proxy_wait){done, .ticket = send_confirmed(proxy, "sync")};
	TAILQ_INSERT_TAIL(&proxy->waits, wait, entry);
	return true;
}

static void
on_unconfirmed(struct deadline *deadline)
{
	log_warning("a proxy has not answered for %d seconds", CONFIRM_SECONDS);
	subprocess_kill(&CONTAINER_OF(deadline, struct proxy, deadline)->activation.process);
}

static void
connect_socket(struct proxy *proxy, int fd)
{
	proxy->lines = (struct line_reader){.cap = PROXY_MAX_EVENT_BYTES};
	ev_io_init(&proxy->reader, on_readable, fd, EV_READ);
	ev_io_init(&proxy->writer, on_writable, fd, EV_WRITE);
}

static void
disconnect(struct proxy *proxy)
{
	ev_io_stop(EV_DEFAULT, &proxy->reader);
	ev_io_stop(EV_DEFAULT, &proxy->writer);
	fd_close(&proxy->reader.fd);
	line_reader_free(&proxy->lines);
	buf_free(&proxy->out);
	connect_socket(proxy, -1);
	note_answered(proxy, proxy->sent);
}

static struct proxy *
proxy_of(struct activation *activation)
{
	return CONTAINER_OF(activation, struct proxy, activation);
}

static bool
start(struct activation *activation)
{
	struct proxy *proxy = proxy_of(activation);
	int pair[2];

	json_put_strings(proxy_begin(proxy, "start"), "listeners", &proxy->kinds);
	if (!handlers->configure(proxy, &proxy->out)) {
		buf_free(&proxy->out);
		return false;
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0) {
		subprocess_fail(&activation->process);
		return true;
	}
	activation_spawn(activation, NULL, pair[1]);
	fd_close(&pair[1]);
	connect_socket(proxy, pair[0]);
	ev_io_start(EV_DEFAULT, &proxy->reader);
	proxy_send(proxy);
	return true;
}

static void
on_ended(struct activation *activation)
{
	struct proxy *proxy = proxy_of(activation);

	proxy_drain(proxy);
	disconnect(proxy);
	handlers->ended(proxy);
}

static void
on_failed(struct activation *activation, const char *cause)
{
	handlers->failed(proxy_of(activation), cause);
}

struct proxy *
proxy_new(void)
{
	static const struct activation_ops ops = {"proxy", start, on_ended, on_failed};
	struct proxy *proxy = xcalloc(1, sizeof(*proxy));

	activation_init(&proxy->activation, &ops);
	deadline_init(&proxy->deadline, on_unconfirmed);
	TAILQ_INIT(&proxy->waits);
	connect_socket(proxy, -1);
	LIST_INSERT_HEAD(&proxies, proxy, entry);
	return proxy;
}

void
proxy_add_listener(struct proxy *proxy, enum proxy_listener_kind kind, int listener)
{
	strlist_add(&proxy->kinds, proxy_listener_names[kind]);
	activation_add(&proxy->activation, listener);
}

void
proxy_free(struct proxy *proxy)
{
	if (!proxy)
		return;
	if (proxy->owner)
		handlers->freed(proxy);
	activation_free(&proxy->activation);
	disconnect(proxy);
	strlist_free(&proxy->kinds);
	LIST_REMOVE(proxy, entry);
	free(proxy);
}
