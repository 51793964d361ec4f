#include "supervisor/sandbox/tracker.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/errors.h"
#include "protocol/tracker.h"
#include "supervisor/base/home.h"
#include "supervisor/base/janitor.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/config/settings.h"

struct tracker_call {
	TAILQ_ENTRY(tracker_call) entry;
	struct buf request; /* what is still to be sent */
	struct fd_parcel parcel;
	const struct tracker_events *events;
	void *context;
	bool must_finish;
};

struct tracker {
	char *path; /* first, as the key of a search */
	unsigned references, generation;
	char *folder; /* its own, for layers */
	struct subprocess process;
	ev_io reader, writer;
	struct buf in;
	struct fd_parcel parcel;          /* that has come with `in` */
	TAILQ_HEAD(, tracker_call) calls; /* the first has been sent, or is being sent */
};

static const struct tracker_events no_events;
static void *trackers; /* for tsearch(3) */

static void
free_call(struct tracker_call *call)
{
	buf_free(&call->request);
	fd_parcel_close(&call->parcel);
	free(call);
}

static void
hang_up(struct tracker *tracker)
{
	ev_io_stop(EV_DEFAULT, &tracker->reader);
	ev_io_stop(EV_DEFAULT, &tracker->writer);
	fd_close(&tracker->reader.fd);
	buf_free(&tracker->in);
	fd_parcel_close(&tracker->parcel);
}

static void
destroy(struct tracker *tracker)
{
	if (tracker->folder)
		janitor_remove(tracker->folder, NULL, NULL);
	free(tracker->folder);
	free(tracker->path);
	free(tracker);
}

/* The calls all fail, since each relies on what the process had been told before. */
static void
fail_calls(struct tracker *tracker, const char *message)
{
	TAILQ_HEAD(, tracker_call) failed = TAILQ_HEAD_INITIALIZER(failed);
	struct tracker_call *call;
	struct buf text = {0};

	buf_add_string(&text, "{\"error\":{");
	error_put(&text, ERROR_STORAGE_FAILED, message, strlen(message));
	buf_add_string(&text, "}}");

	struct json *reply = json_try(text.data, text.len);

	TAILQ_CONCAT(&failed, &tracker->calls, entry);
	while ((call = TAILQ_FIRST(&failed))) {
		TAILQ_REMOVE(&failed, call, entry);
		if (call->events->done)
			call->events->done(call->context, reply, &(struct fd_parcel){0});
		free_call(call);
	}
	json_free(reply);
	buf_free(&text);
}

static void
on_ended(struct subprocess *process)
{
	struct tracker *tracker = CONTAINER_OF(process, struct tracker, process);
	char *how = subprocess_describe_end(process);
	char *message = xasprintf("the program \"tracker\" %s", how);

	subprocess_clear(process);
	if (tracker->references == 0) {
		destroy(tracker);
	} else {
		log_warning("%s", message);
		hang_up(tracker);
		tracker->generation++;
		fail_calls(tracker_retain(tracker), message);
		tracker_release(tracker);
	}
	free(message);
	free(how);
}

/* If the tracker has died, its end fails the call. */
static void
send_first(struct tracker *tracker)
{
	struct tracker_call *call = TAILQ_FIRST(&tracker->calls);
	ssize_t sent =
	    call && call->request.len > 0 && tracker->reader.fd >= 0
	        ? fd_send(tracker->reader.fd, call->request.data, call->request.len, &call->parcel)
	        : 0;

	if (sent > 0) {
		buf_consume(&call->request, sent);
		fd_parcel_close(&call->parcel);
	}
	if (sent < 0 && errno != EAGAIN)
		subprocess_kill(&tracker->process);
	if (sent < 0 ? errno == EAGAIN : sent > 0 && call->request.len > 0)
		ev_io_start(EV_DEFAULT, &tracker->writer);
	else
		ev_io_stop(EV_DEFAULT, &tracker->writer);
	subprocess_expect_progress(&tracker->process, call);
}

static void
on_writable(struct ev_loop *loop UNUSED, ev_io *writer, int events UNUSED)
{
	send_first(CONTAINER_OF(writer, struct tracker, writer));
}

static void
take_reply(struct tracker *tracker, const struct json *reply)
{
	struct tracker_call *call = TAILQ_FIRST(&tracker->calls);
	struct fd_parcel parcel = tracker->parcel;

	tracker->parcel.count = 0;
	JSON_FOREACH (path, json_get(reply, "garbage"))
		janitor_remove(json_string(path), NULL, NULL);
	TAILQ_REMOVE(&tracker->calls, call, entry);
	send_first(tracker);
	if (call->events->done)
		call->events->done(call->context, reply, &parcel);
	fd_parcel_close(&parcel);
	free_call(call);
}

static void
take_line(struct tracker *tracker, size_t len)
{
	struct json *line = json_try(tracker->in.data, len);
	const char *progress = json_string(json_get(line, "progress"));
	struct tracker_call *call;

	buf_consume(&tracker->in, len);
	if (!line || TAILQ_EMPTY(&tracker->calls))
		subprocess_kill(&tracker->process);
	else if (!progress)
		take_reply(tracker, line);
	else
		TAILQ_FOREACH (call, &tracker->calls, entry)
			if (call->events->progress)
				call->events->progress(call->context, progress);
	json_free(line);
}

static void
on_readable(struct ev_loop *loop, ev_io *reader, int events UNUSED)
{
	static char data[256 * KIB];
	struct tracker *tracker = CONTAINER_OF(reader, struct tracker, reader);
	struct fd_parcel parcel = {0};
	ssize_t got = fd_receive(reader->fd, data, sizeof(data), &parcel);

	if (got == 0 || (got < 0 && errno != EAGAIN))
		ev_io_stop(loop, reader);
	if (got <= 0)
		return;
	if (parcel.count > 0)
		tracker->parcel = parcel;
	tracker_retain(tracker);
	for (const char *at = data, *end; at < data + got; at = end) {
		end = (const char *)(memchr(at, '\n', data + got - at) ?: data + got - 1) + 1;
		buf_add(&tracker->in, at, end - at);
		if (end[-1] == '\n')
			take_line(tracker, tracker->in.len);
	}
	tracker_release(tracker);
}

/* The process outlives a supervisor that is killed, for as long as its request takes. */
static void
start(struct tracker *tracker)
{
	char *program = path_in_prefix("lib/cellar/tracker");
	char *budget = xasprintf("%" PRId64, settings.kept_files_mb);
	int pair[2] = {-1, -1}, pack = home_open_unnamed_file();

	if (!tracker->folder)
		tracker->folder = home_session_folder();
	subprocess_init(&tracker->process, on_ended);
	if (pack >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
	    fd_set_nonblocking(pair[0]))
		subprocess_spawn(
		    &tracker->process,
		    &(struct spawn){.argv = (char *[]){program, tracker->folder, budget, NULL},
		                    .fds = (int[]){[TRACKER_SOCKET_FD] = pair[1],
		                                   -1,
		                                   STDERR_FILENO,
		                                   [TRACKER_PACK_FD] = pack},
		                    .fd_count = TRACKER_PACK_FD + 1});
	else
		subprocess_fail(&tracker->process);
	ev_io_init(&tracker->reader, on_readable, pair[0], EV_READ);
	ev_io_init(&tracker->writer, on_writable, pair[0], EV_WRITE);
	if (pair[0] >= 0)
		ev_io_start(EV_DEFAULT, &tracker->reader);
	fd_close(&pair[1]);
	fd_close(&pack);
	free(budget);
	free(program);
}

struct tracker *
tracker_get(const char *path)
{
	struct tracker **found = tfind(&path, &trackers, compare_string_keys), *tracker;

	if (found)
		return tracker_retain(*found);
	tracker = xcalloc(1, sizeof(*tracker));
	*tracker = (struct tracker){.path = xstrdup(path), .references = 1, .generation = 1};
	tracker->reader.fd = -1;
	TAILQ_INIT(&tracker->calls);
	if (!tsearch(tracker, &trackers, compare_string_keys))
		abort();
	return tracker;
}

struct tracker *
tracker_retain(struct tracker *tracker)
{
	if (tracker)
		tracker->references++;
	return tracker;
}

void
tracker_release(struct tracker *tracker)
{
	if (!tracker || --tracker->references > 0)
		return;

	struct tracker_call *call = TAILQ_FIRST(&tracker->calls);

	/* A long scan or copy is of no use to anybody now. */
	if (call && !call->must_finish)
		subprocess_kill(&tracker->process);
	while ((call = TAILQ_FIRST(&tracker->calls))) {
		TAILQ_REMOVE(&tracker->calls, call, entry);
		free_call(call);
	}
	tdelete(tracker, &trackers, compare_string_keys);
	hang_up(tracker);
	if (tracker->process.is_running)
		subprocess_expect_progress(&tracker->process, true);
	else
		destroy(tracker);
}

unsigned
tracker_generation(const struct tracker *tracker)
{
	return tracker->generation;
}

void
tracker_begin(struct buf *request, const char *op)
{
	*request = (struct buf){0};
	json_open(request, NULL, '{');
	json_put_string(request, "op", op);
}

void
tracker_put_descriptor(struct buf *request, const char *field, struct fd_parcel *parcel, int fd)
{
	if (fd < 0)
		return;
	json_put_integer(request, field, (int64_t)parcel->count);
	parcel->fds[parcel->count++] = fd;
}

int
tracker_take_descriptor(const struct json *object, const char *field, struct fd_parcel *parcel)
{
	uint64_t position = json_integer(json_get(object, field), -1);
	int fd = position < parcel->count ? parcel->fds[position] : -1;

	if (fd >= 0)
		parcel->fds[position] = -1;
	return fd;
}

struct tracker_call *
tracker_call(struct tracker *tracker, struct buf *request, struct fd_parcel *parcel,
             const struct tracker_events *events, void *context)
{
	struct tracker_call *call = xcalloc(1, sizeof(*call));

	buf_add_string(request, "}\n");
	*call = (struct tracker_call){.request = *request,
	                              .parcel = parcel ? *parcel : (struct fd_parcel){.count = 0},
	                              .events = events ?: &no_events,
	                              .context = context,
	                              .must_finish = events && events->must_finish};
	TAILQ_INSERT_TAIL(&tracker->calls, call, entry);
	if (!tracker->process.is_running)
		start(tracker);
	if (call == TAILQ_FIRST(&tracker->calls))
		send_first(tracker);
	return call;
}

void
tracker_call_abandon(struct tracker_call *call)
{
	call->events = &no_events;
}
