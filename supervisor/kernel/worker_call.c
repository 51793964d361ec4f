#include "supervisor/kernel/worker_call.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "protocol/caps.h"
#include "protocol/requests.h"
#include "supervisor/config/settings.h"
#include "supervisor/kernel/busy_poll.h"

#define READ_SIZE (64 * KIB)

/* In frames of the largest size: what one worker's requests, and unread answers, may come to. */
#define BUDGET_IN_FRAMES 4

static void
account(struct worker_call *worker_call)
{
	if (worker_call->worker_calls)
		worker_call->worker_calls->bytes += worker_call->text.len - worker_call->held;
	worker_call->held = worker_call->text.len;
}

static bool
is_over_budget(const struct worker_call *worker_call)
{
	return worker_call->worker_calls->bytes >
	       BUDGET_IN_FRAMES * max_frame_bytes(settings.max_output);
}

static void
detach(struct worker_call *worker_call)
{
	ev_io_stop(EV_DEFAULT, &worker_call->io);
	fd_close(&worker_call->io.fd);
	if (!worker_call->worker_calls)
		return;
	LIST_REMOVE(worker_call, entry);
	worker_call->worker_calls->count--;
	worker_call->worker_calls->bytes -= worker_call->held;
	worker_call->worker_calls = NULL;
}

static void
destroy(struct worker_call *worker_call)
{
	detach(worker_call);
	buf_free(&worker_call->text);
	envelope_free(&worker_call->envelope);
	free(worker_call);
}

static void
watch_for(struct worker_call *worker_call, void (*callback)(struct ev_loop *, ev_io *, int),
          int events)
{
	ev_io_stop(EV_DEFAULT, &worker_call->io);
	ev_io_init(&worker_call->io, callback, worker_call->io.fd, events);
	ev_io_start(EV_DEFAULT, &worker_call->io);
}

/* The asker shares the socket's flags, so we cannot rely on O_NONBLOCK. */
static void
on_writable(struct ev_loop *loop UNUSED, ev_io *watcher, int events)
{
	struct worker_call *worker_call = CONTAINER_OF(watcher, struct worker_call, io);
	ssize_t sent = send(watcher->fd, worker_call->text.data, worker_call->text.len,
	                    MSG_DONTWAIT | MSG_NOSIGNAL);

	buf_consume(&worker_call->text, MAX(sent, 0));
	account(worker_call);
	if (worker_call->text.len == 0 || (sent < 0 && errno != EAGAIN && errno != EINTR) ||
	    is_over_budget(worker_call))
		destroy(worker_call);
	else if (!events)
		watch_for(worker_call, on_writable, EV_WRITE);
}

static void
reply(struct worker_call *worker_call, enum worker_call_outcome outcome, const char *text,
      size_t len)
{
	struct buf answer = {0};

	if (!worker_call->worker_calls) {
		destroy(worker_call);
		return;
	}
	buf_add_char(&answer, (char)outcome);
	buf_add(&answer, text, len);
	buf_free(&worker_call->text);
	worker_call->text = answer;
	worker_call->is_owned = false;
	on_writable(EV_DEFAULT, &worker_call->io, 0);
}

struct json *
worker_call_parse(struct worker_call *worker_call, struct buf *why)
{
	static const char *const passed_on[] = {"data", "metadata", "args", "kwargs", NULL};
	static const struct json_rules rules = {MAX_REQUEST_VALUES, .opaque = passed_on,
	                                        .max_opaque_values = MAX_WORKER_CALL_VALUES};

	if (worker_call->size == worker_call->text.len)
		return json_parse(buf_string(&worker_call->text), worker_call->text.len, &rules,
		                  why);
	fail(why, "a call of %zu bytes is over the frame cap of %zu bytes", worker_call->size,
	     max_frame_bytes(settings.max_output));
	return NULL;
}

void
worker_call_answer(struct worker_call *worker_call, const char *json, size_t len)
{
	reply(worker_call, WORKER_CALL_DONE, json, len);
	busy_poll_begin();
}

void
worker_call_fail(struct worker_call *worker_call, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	reply(worker_call, WORKER_CALL_FAILED, message, strlen(message));
	free(message);
}

static void
take_bytes(struct worker_call *worker_call, const char *data, size_t len)
{
	if (!worker_call->kind) {
		worker_call->kind = (unsigned char)*data++;
		len--;
	}
	worker_call->size += len;
	if (worker_call->size <= max_frame_bytes(settings.max_output)) {
		buf_add(&worker_call->text, data, len);
	} else {
		envelope_scan(&worker_call->envelope, worker_call->text.data,
		              worker_call->text.len);
		envelope_scan(&worker_call->envelope, data, len);
		buf_free(&worker_call->text);
	}
	account(worker_call);
}

static void
on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
	static char data[READ_SIZE];
	struct worker_call *worker_call = CONTAINER_OF(watcher, struct worker_call, io);
	ssize_t got = recv(watcher->fd, data, sizeof(data), MSG_DONTWAIT);

	if (got > 0) {
		take_bytes(worker_call, data, got);
		/* A short request has its end right behind it. */
		if ((got = recv(watcher->fd, data, sizeof(data), MSG_DONTWAIT)) > 0)
			take_bytes(worker_call, data, got);
	}
	if (is_over_budget(worker_call)) {
		worker_call_fail(worker_call, "too much is being sent to the supervisor at once");
	} else if (got == 0) {
		ev_io_stop(loop, watcher);
		worker_call->is_owned = true;
		worker_call->worker_calls->arrived(worker_call->worker_calls, worker_call);
	} else if (got < 0 && errno != EAGAIN && errno != EINTR) {
		destroy(worker_call);
	} else if (!events) {
		ev_io_start(loop, watcher);
	}
}

static bool
has_option(int fd, int option, int wanted)
{
	int value;

	return getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)}) == 0 &&
	       value == wanted;
}

void
worker_calls_accept(struct worker_calls *worker_calls, int fd)
{
	if (!has_option(fd, SO_DOMAIN, AF_UNIX) || !has_option(fd, SO_TYPE, SOCK_STREAM) ||
	    worker_calls->count > MAX_WORKER_CALLS) {
		fd_close(&fd);
		return;
	}
	struct worker_call *worker_call = xcalloc(1, sizeof(*worker_call));

	worker_call->worker_calls = worker_calls;
	LIST_INSERT_HEAD(&worker_calls->list, worker_call, entry);
	ev_io_init(&worker_call->io, on_readable, fd, EV_READ);
	if (++worker_calls->count > MAX_WORKER_CALLS)
		worker_call_fail(worker_call, "at most %d calls may be under way at once",
		                 MAX_WORKER_CALLS);
	else
		on_readable(EV_DEFAULT, &worker_call->io, 0);
}

void
worker_calls_abandon(struct worker_calls *worker_calls)
{
	for (struct worker_call *worker_call, *next = LIST_FIRST(&worker_calls->list);
	     (worker_call = next);) {
		next = LIST_NEXT(worker_call, entry);
		if (worker_call->is_owned)
			detach(worker_call);
		else
			destroy(worker_call);
	}
}
