#include "supervisor/net/request.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/base/counts.h"
#include "supervisor/config/settings.h"

/* Estimated memory of a request beyond its text, and of each variable in its `env`. */
#define REQUEST_OVERHEAD KIB
#define VALUE_OVERHEAD 128

struct request *
request_new(struct connection *connection, const char *id, struct json *frame, size_t len)
{
	struct request *request = xcalloc(1, sizeof(*request));

	request->connection = connection;
	request->id = xstrdup(id);
	request->frame = frame;
	request->frame_cap = max_frame_bytes(settings.max_output);
	request->cost = len + REQUEST_OVERHEAD;
	JSON_FOREACH (variable, json_get(frame, "env"))
		request->cost += VALUE_OVERHEAD;
	connection_add_request(connection, request->cost);
	return request;
}

struct request *
request_queue_take(struct request_queue *queue)
{
	struct request *request = TAILQ_FIRST(queue);

	if (request)
		TAILQ_REMOVE(queue, request, entry);
	return request;
}

const struct json *
request_field(const struct request *request, const char *name)
{
	return json_get(request->frame, name);
}

const char *
request_string(const struct request *request, const char *name)
{
	return json_string(request_field(request, name));
}

bool
request_flag(const struct request *request, const char *name)
{
	return json_bool(request_field(request, name), false);
}

void
request_reject(struct request *request, enum error_code code, const char *message)
{
	if (request->pending_error)
		return;
	request->pending_error = code;
	request->pending_message = xstrdup(message);
}

bool
request_is_paused(const struct request *request)
{
	const struct connection *connection = request->connection;

	/* A client whose input has ended cannot end a pause. */
	for (size_t i = 0; i < connection->paused.count && !connection->input_ended; i++)
		if (starts_with(request->id, connection->paused.items[i]))
			return true;
	return false;
}

size_t
request_backlog(const struct request *request)
{
	return MAX(request->connection->out.len,
	           request_is_paused(request) ? MAX_BACKLOG_BYTES : 0);
}

static void
on_client_gone(struct watch *watch)
{
	struct client_watch *client = CONTAINER_OF(watch, struct client_watch, watch);

	watch_cancel(watch);
	client->fire(client);
}

bool
request_watch_client(const struct request *request, struct client_watch *watch,
                     void (*fire)(struct client_watch *watch))
{
	if (request->connection->gone)
		return false;
	watch->request = request;
	watch->fire = fire;
	connection_watch(request->connection, CONNECTION_GONE, &watch->watch, on_client_gone);
	return true;
}

void
request_abandon(struct connection *connection, const char *id)
{
	struct watch *watch;

	LIST_FOREACH (watch, &connection->watches[CONNECTION_GONE], entry)
		if (watch->fire == on_client_gone &&
		    strcmp(CONTAINER_OF(watch, struct client_watch, watch)->request->id, id) == 0)
			break;
	if (watch)
		on_client_gone(watch);
}

struct buf *
frame_begin(struct request *request, const char *type)
{
	struct buf *out = &request->connection->out;

	request->frame_start = out->len;
	request->frame_type = type;
	/* Not json_open(), which looks at the previous byte: the last frame may be partly sent. */
	buf_add_char(out, '{');
	json_put_string(out, "type", type);
	json_put_raw(out, "id", request->id, strlen(request->id));
	return out;
}

size_t
frame_size(const struct request *request)
{
	return request->connection->out.len - request->frame_start + 1;
}

void
frame_discard(struct request *request)
{
	buf_truncate(&request->connection->out, request->frame_start);
}

void
frame_put_too_large(struct buf *out, size_t size, size_t cap)
{
	char *message = xasprintf("a frame of %zu bytes is over the cap of %zu bytes", size, cap);

	error_put(out, ERROR_FRAME_TOO_LARGE, message, strlen(message));
	free(message);
	counts.replaced_frames++;
}

void
frame_end_numbered(struct request *request, int64_t seq)
{
	struct buf *out = &request->connection->out;
	size_t size = frame_size(request);

	if (size > request->frame_cap) {
		frame_discard(request);
		frame_begin(request, request->frame_type);
		if (seq >= 0)
			json_put_integer(out, "seq", seq);
		json_put_bool(out, "ok", false);
		json_open(out, "error", '{');
		frame_put_too_large(out, size, request->frame_cap);
		json_close(out, '}');
	}
	buf_add(out, "}\n", 2);
	connection_flush(request->connection);
}

void
frame_end(struct request *request)
{
	frame_end_numbered(request, -1);
}

struct buf *
response_begin(struct request *request)
{
	struct buf *out = frame_begin(request, "response");

	json_put_bool(out, "ok", true);
	json_put_null(out, "error");
	return out;
}

struct buf *
failure_begin(struct request *request)
{
	struct buf *out = frame_begin(request, "response");

	json_put_bool(out, "ok", false);
	json_open(out, "error", '{');
	return out;
}

void
response_end(struct request *request)
{
	frame_end(request);
	connection_remove_request(request->connection, request->cost);
	json_free(request->frame);
	free(request->pending_message);
	free(request->checkpoint);
	free(request->workspace);
	free(request->id);
	if (request->answered)
		request->answered(request->context);
	free(request);
}

void
request_succeed(struct request *request)
{
	response_begin(request);
	response_end(request);
}

void
request_fail(struct request *request, enum error_code code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *message = xvasprintf(format, args);
	va_end(args);

	struct buf *out = failure_begin(request);

	error_put(out, code, message, strlen(message));
	json_close(out, '}');
	response_end(request);
	free(message);
}

void
request_fail_crowded(struct request *request)
{
	request_fail(request, ERROR_LIMIT,
	             "a connection may have %d requests, or %zu bytes of them, unanswered",
	             MAX_OPEN_REQUESTS, MAX_OPEN_REQUEST_BYTES);
}
