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

/* The limit on one worker's requests and unread answers, in frames of the largest size. */
#define BUDGET_IN_FRAMES 4

static void
account(struct worker_call *call)
{
	if (call->calls)
		call->calls->bytes += call->text.len - call->held;
	call->held = call->text.len;
}

static bool
is_over_budget(const struct worker_call *call)
{
	return call->calls->bytes > BUDGET_IN_FRAMES * max_frame_bytes(settings.max_output);
}

static void
detach(struct worker_call *call)
{
	ev_io_stop(EV_DEFAULT, &call->io);
	fd_close(&call->io.fd);
	if (!call->calls)
		return;
	LIST_REMOVE(call, entry);
	call->calls->count--;
	call->calls->bytes -= call->held;
	call->calls = NULL;
}

static void
destroy(struct worker_call *call)
{
	detach(call);
	buf_free(&call->text);
	envelope_free(&call->envelope);
	free(call);
}

static void
watch_for(struct worker_call *call, void (*callback)(struct ev_loop *, ev_io *, int), int events)
{
	ev_io_stop(EV_DEFAULT, &call->io);
	ev_io_init(&call->io, callback, call->io.fd, events);
	ev_io_start(EV_DEFAULT, &call->io);
}

/* The caller shares the socket's flags, and may have cleared O_NONBLOCK. */
static void
on_writable(struct ev_loop *loop UNUSED, ev_io *watcher, int events)
{
	struct worker_call *call = CONTAINER_OF(watcher, struct worker_call, io);
	ssize_t sent =
	    send(watcher->fd, call->text.data, call->text.len, MSG_DONTWAIT | MSG_NOSIGNAL);

	buf_consume(&call->text, MAX(sent, 0));
	account(call);
	if (call->text.len == 0 || (sent < 0 && errno != EAGAIN && errno != EINTR) ||
	    is_over_budget(call))
		destroy(call);
	else if (!events)
		watch_for(call, on_writable, EV_WRITE);
}

static void
reply(struct worker_call *call, enum worker_call_outcome outcome, const char *text, size_t len)
{
	struct buf answer = {0};

	if (!call->calls) {
		destroy(call);
		return;
	}
	buf_add_char(&answer, (char)outcome);
	buf_add(&answer, text, len);
	buf_free(&call->text);
	call->text = answer;
	call->is_owned = false;
	on_writable(EV_DEFAULT, &call->io, 0);
}

struct json *
worker_call_parse(struct worker_call *call, struct buf *why)
{
	static const char *const passed_on[] = {"data", "metadata", "args", "kwargs", NULL};
	static const struct json_rules rules = {MAX_REQUEST_VALUES, .opaque = passed_on,
	                                        .max_opaque_values = MAX_WORKER_CALL_VALUES};

	if (call->size == call->text.len)
		return json_parse(buf_string(&call->text), call->text.len, &rules, why);
	fail(why, "a call of %zu bytes is over the frame cap of %zu bytes", call->size,
	     max_frame_bytes(settings.max_output));
	return NULL;
}

void
worker_call_answer(struct worker_call *call, const char *json, size_t len)
{
	reply(call, WORKER_CALL_DONE, json, len);
	busy_poll_begin();
}

void
worker_call_fail(struct worker_call *call, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);
	worker_call_fail_with(call, message, strlen(message));
	free(message);
}

void
worker_call_fail_with(struct worker_call *call, const char *text, size_t len)
{
	reply(call, WORKER_CALL_FAILED, text, len);
}

static void
take_bytes(struct worker_call *call, const char *data, size_t len)
{
	if (!call->kind) {
		call->kind = (unsigned char)*data++;
		len--;
	}
	call->size += len;
	if (call->size <= max_frame_bytes(settings.max_output)) {
		buf_add(&call->text, data, len);
	} else {
		envelope_scan(&call->envelope, call->text.data, call->text.len);
		envelope_scan(&call->envelope, data, len);
		buf_free(&call->text);
	}
	account(call);
}

static void
on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
	static char data[READ_SIZE];
	struct worker_call *call = CONTAINER_OF(watcher, struct worker_call, io);
	ssize_t got = recv(watcher->fd, data, sizeof(data), MSG_DONTWAIT);

	if (got > 0) {
		take_bytes(call, data, got);
		/* A short request's end of file usually follows at once. */
		if ((got = recv(watcher->fd, data, sizeof(data), MSG_DONTWAIT)) > 0)
			take_bytes(call, data, got);
	}
	if (is_over_budget(call)) {
		worker_call_fail(call, "too much is being sent to the supervisor at once");
	} else if (got == 0) {
		ev_io_stop(loop, watcher);
		call->is_owned = true;
		call->calls->arrived(call->calls, call);
	} else if (got < 0 && errno != EAGAIN && errno != EINTR) {
		destroy(call);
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
worker_calls_accept(struct worker_calls *calls, int fd)
{
	if (!has_option(fd, SO_DOMAIN, AF_UNIX) || !has_option(fd, SO_TYPE, SOCK_STREAM) ||
	    calls->count > MAX_WORKER_CALLS) {
		fd_close(&fd);
		return;
	}
	struct worker_call *call = xcalloc(1, sizeof(*call));

	call->calls = calls;
	LIST_INSERT_HEAD(&calls->list, call, entry);
	ev_io_init(&call->io, on_readable, fd, EV_READ);
	if (++calls->count > MAX_WORKER_CALLS)
		worker_call_fail(call, "at most %d calls may be under way at once",
		                 MAX_WORKER_CALLS);
	else
		on_readable(EV_DEFAULT, &call->io, 0);
}

void
worker_calls_abandon(struct worker_calls *calls)
{
	for (struct worker_call *call, *next = LIST_FIRST(&calls->list); (call = next);) {
		next = LIST_NEXT(call, entry);
		if (call->is_owned)
			detach(call);
		else
			destroy(call);
	}
}
