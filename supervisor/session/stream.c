#include "supervisor/session/stream.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"
#include "supervisor/base/deadline.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/session.h"

/* A subscriber waits while its connection has this much unsent. */
#define SLOW_READER_BYTES (256 * KIB)
#define CONGESTED_BYTES (4 * MIB)

struct subscriber {
	LIST_ENTRY(subscriber) entry;
	struct stream *stream;
	struct request *request;
	struct cursor cursor;
	int64_t from;
	bool takes_calls;
	bool only_waits; /* see stream_await_end() */
	bool has_waited; /* the request's `wait` has run out */
	struct watch drained;
	struct client_watch gone;
	struct deadline wait_limit;
};

static void pump(struct subscriber *subscriber);

void
stream_init(struct stream *stream, const struct stream_ops *ops, char *id, size_t frame_cap)
{
	stream->id = id;
	stream->ops = ops;
	stream->frame_cap = frame_cap;
	stream->references = 1;
}

void
stream_retain(struct stream *stream)
{
	stream->references++;
}

void
stream_release(struct stream *stream)
{
	if (--stream->references > 0)
		return;
	journal_free(&stream->journal);
	free(stream->unacknowledged);
	free(stream->id);
	stream->ops->destroy(stream);
}

void
stream_list(struct stream *stream, struct session *session)
{
	if (!tsearch(stream, &session->streams_by_id, compare_string_keys))
		fatal("out of memory");
	TAILQ_INSERT_TAIL(&session->streams, stream, entry);
	stream->session = session;
	stream_retain(stream);
}

void
stream_unlist(struct stream *stream)
{
	struct session *session = stream->session;

	TAILQ_REMOVE(&session->streams, stream, entry);
	if (stream_find(session, stream->id) == stream)
		tdelete(stream, &session->streams_by_id, compare_string_keys);
	stream->session = NULL;
	stream_release(stream);
}

struct stream *
stream_find(const struct session *session, const char *id)
{
	struct stream **found = tfind(&id, &session->streams_by_id, compare_string_keys);

	return found ? *found : NULL;
}

static void
put_bytes(struct buf *out, const struct journal_entry *entry, bool has_text)
{
	struct bytes_header header;

	memcpy(&header, entry->payload, sizeof(header));

	size_t text_start = sizeof(header) + header.len;

	json_put_string(out, "name", std_stream_name(header.stream));
	json_put_text(out, "text", entry->payload + text_start,
	              has_text ? entry->len - text_start : 0);
	json_put_base64(out, "data", entry->payload + sizeof(header), header.len);
}

static void
send_entry(struct request *request, int64_t seq, const struct journal_entry *entry)
{
	static const char *const types[] = {
	    [ENTRY_STDOUT] = "stream",       [ENTRY_STDERR] = "stream",
	    [ENTRY_BYTES] = "stream",        [ENTRY_STREAM] = "stream",
	    [ENTRY_DISPLAY] = "display",     [ENTRY_CLEAR_OUTPUT] = "clear_output",
	    [ENTRY_COMM] = "comm",           [ENTRY_RESULT] = "result",
	    [ENTRY_TRACEBACK] = "traceback", [ENTRY_PAYLOAD] = "payload",
	    [ENTRY_GUARD] = "guard",
	};
	struct buf *out = frame_begin(request, types[entry->kind]);

	json_put_integer(out, "seq", seq);
	if (entry->kind <= ENTRY_STDERR) {
		json_put_string(out, "name", std_stream_name((enum std_stream)entry->kind));
		json_put_text(out, "text", entry->payload, entry->len);
	} else if (entry->kind == ENTRY_BYTES) {
		put_bytes(out, entry, !request_flag(request, "exact"));
	} else {
		json_put_raw(out, NULL, entry->payload, entry->len);
	}
	frame_end_numbered(request, seq);
}

/* Never true of the sender, which gets its response even if spilled frames are lost. */
static bool
has_missed_frames(const struct subscriber *subscriber)
{
	const struct stream *stream = subscriber->stream;

	return subscriber != stream->sender && !stream->allows_gaps &&
	       MAX(subscriber->cursor.seq, subscriber->from) < stream->journal.first.seq;
}

static void
note_progress(struct stream *stream)
{
	if (stream->readers_moved)
		stream->readers_moved(stream);
}

/* Returns whether the subscriber has caught up. */
static bool
send_entries(struct subscriber *subscriber, size_t backlog)
{
	struct journal *journal = &subscriber->stream->journal;
	struct journal_entry entry;

	while (!has_missed_frames(subscriber)) {
		journal_skip(journal, &subscriber->cursor, subscriber->from);
		if (subscriber->cursor.seq == journal->end.seq ||
		    request_backlog(subscriber->request) > backlog)
			break;
		if (journal_read(journal, &subscriber->cursor, &entry) &&
		    subscriber->cursor.seq > subscriber->from)
			send_entry(subscriber->request, subscriber->cursor.seq - 1, &entry);
	}
	note_progress(subscriber->stream);
	return subscriber->cursor.seq == journal->end.seq;
}

/* Gives the request, which the caller answers before releasing the stream. */
static struct request *
remove_subscriber(struct subscriber *subscriber)
{
	struct request *request = subscriber->request;

	LIST_REMOVE(subscriber, entry);
	watch_cancel(&subscriber->drained);
	watch_cancel(&subscriber->gone.watch);
	deadline_stop(&subscriber->wait_limit);
	if (subscriber->stream->sender == subscriber)
		subscriber->stream->sender = NULL;
	note_progress(subscriber->stream);
	free(subscriber);
	return request;
}

static void
answer(struct subscriber *subscriber)
{
	struct stream *stream = subscriber->stream;
	bool is_attached = subscriber != stream->sender;

	if (subscriber->only_waits)
		request_succeed(remove_subscriber(subscriber));
	else
		stream->ops->respond(stream, remove_subscriber(subscriber), is_attached);
	stream_release(stream);
}

static void
acknowledge_all(struct stream *stream)
{
	for (size_t i = 0; i < stream->unacknowledged_count; i++)
		worker_call_answer(stream->unacknowledged[i], NULL, 0);
	stream->unacknowledged_count = 0;
}

static void
on_drained(struct watch *watch)
{
	pump(CONTAINER_OF(watch, struct subscriber, drained));
}

static void
pump(struct subscriber *subscriber)
{
	struct connection *connection = subscriber->request->connection;
	struct stream *stream = subscriber->stream;
	bool is_due = stream->has_ended || subscriber->has_waited;
	bool caught_up = send_entries(subscriber, SLOW_READER_BYTES);

	if (has_missed_frames(subscriber)) {
		request_fail(remove_subscriber(subscriber), ERROR_LIMIT,
		             "the run's frames before seq %" PRId64 " are no longer kept%s",
		             stream->journal.first.seq,
		             stream->journal.lost_to_disk ? ": " OUTPUT_LOST_CAUSE : "");
		stream_release(stream);
		return;
	}
	if (subscriber == stream->sender && !stream_is_congested(stream))
		acknowledge_all(stream);

	size_t backlog = request_backlog(subscriber->request);

	if (caught_up && is_due && backlog <= SLOW_READER_BYTES)
		answer(subscriber);
	else if (!caught_up || is_due || (stream->readers_moved && backlog > 0))
		connection_watch(connection, CONNECTION_DRAINED, &subscriber->drained, on_drained);
}

static void
pump_all(struct stream *stream)
{
	for (struct subscriber *subscriber, *next = LIST_FIRST(&stream->subscribers);
	     (subscriber = next);) {
		next = LIST_NEXT(subscriber, entry);
		pump(subscriber);
	}
}

static void
on_wait_limit(struct deadline *deadline)
{
	struct subscriber *subscriber = CONTAINER_OF(deadline, struct subscriber, wait_limit);

	deadline_stop(deadline);
	subscriber->has_waited = true;
	pump(subscriber);
}

static void
on_gone(struct client_watch *watch)
{
	answer(CONTAINER_OF(watch, struct subscriber, gone));
}

static bool
is_awaited(const struct journal *journal, int64_t seq)
{
	const struct subscriber *subscriber;

	LIST_FOREACH (subscriber, &CONTAINER_OF(journal, struct stream, journal)->subscribers,
	              entry)
		if (MAX(subscriber->cursor.seq, subscriber->from) < seq)
			return true;
	return false;
}

static struct subscriber *
add_subscriber(struct stream *stream, struct request *request)
{
	struct subscriber *subscriber = xcalloc(1, sizeof(*subscriber));

	stream->journal.is_awaited = is_awaited;
	subscriber->stream = stream;
	stream_retain(stream);
	subscriber->request = request;
	request->frame_cap = MAX(request->frame_cap, stream->frame_cap);
	subscriber->takes_calls = request_is(request, REQUEST_CELL) || stream->asks_attached;
	deadline_init(&subscriber->wait_limit, on_wait_limit);
	LIST_INSERT_HEAD(&stream->subscribers, subscriber, entry);
	return subscriber;
}

void
stream_add_sender(struct stream *stream, struct request *request)
{
	stream->sender = add_subscriber(stream, request);
}

struct request *
stream_sender(const struct stream *stream)
{
	return stream->sender ? stream->sender->request : NULL;
}

void
stream_attach(struct stream *stream, struct request *request, int64_t from, double wait)
{
	struct subscriber *subscriber = add_subscriber(stream, request);

	subscriber->from = from;
	subscriber->has_waited =
	    !request_watch_client(request, &subscriber->gone, on_gone) || wait == 0;
	deadline_set(&subscriber->wait_limit, wait);
	pump(subscriber);
}

void
stream_await_end(struct stream *stream, struct request *request)
{
	struct subscriber *subscriber = add_subscriber(stream, request);

	subscriber->from = INT64_MAX;
	subscriber->only_waits = true;
	subscriber->takes_calls = false;
	subscriber->has_waited = !request_watch_client(request, &subscriber->gone, on_gone);
	pump(subscriber);
}

void
stream_publish(struct stream *stream, enum entry_kind kind, const char *payload, size_t len)
{
	journal_add(&stream->journal, kind, payload, len);
	pump_all(stream);
	journal_trim(&stream->journal,
	             stream->sender ? stream->sender->cursor : stream->journal.end,
	             stream->session ? MAX(JOURNAL_BYTES, stream->frame_cap) : 0);
}

bool
stream_is_congested(const struct stream *stream)
{
	return stream->sender &&
	       stream->journal.end.offset - stream->sender->cursor.offset > CONGESTED_BYTES;
}

bool
stream_readers_are_behind(const struct stream *stream, size_t bytes)
{
	const struct subscriber *subscriber;
	bool has_reader = false;

	LIST_FOREACH (subscriber, &stream->subscribers, entry) {
		if (subscriber->from > stream->journal.end.seq)
			continue;
		if (subscriber->cursor.seq == stream->journal.end.seq &&
		    request_backlog(subscriber->request) <= bytes)
			return false;
		has_reader = true;
	}
	return has_reader;
}

void
stream_acknowledge(struct stream *stream, struct worker_call *worker_call)
{
	if (!stream_is_congested(stream)) {
		worker_call_answer(worker_call, NULL, 0);
		return;
	}
	stream->unacknowledged = xreallocarray(
	    stream->unacknowledged, stream->unacknowledged_count + 1, sizeof(struct worker_call *));
	stream->unacknowledged[stream->unacknowledged_count++] = worker_call;
}

void
stream_flush(struct stream *stream)
{
	if (stream->sender)
		send_entries(stream->sender, MAX_BACKLOG_BYTES);
}

struct request *
stream_listener(struct stream *stream)
{
	struct subscriber *subscriber, *chosen = NULL;

	LIST_FOREACH (subscriber, &stream->subscribers, entry)
		if (subscriber->takes_calls && !subscriber->request->connection->input_ended &&
		    subscriber->cursor.seq >= stream->journal.first.seq &&
		    (!chosen || subscriber == stream->sender))
			chosen = subscriber;
	/* A paused request's frames stay here, but its connection still takes a question. */
	if (!chosen ||
	    (!request_is_paused(chosen->request) && !send_entries(chosen, MAX_BACKLOG_BYTES)) ||
	    chosen->request->connection->out.len >= MAX_BACKLOG_BYTES + stream->frame_cap)
		return NULL;
	return chosen->request;
}

void
stream_end(struct stream *stream)
{
	stream->has_ended = true;
	acknowledge_all(stream);
	if (stream->sender) {
		send_entries(stream->sender, SIZE_MAX);
		answer(stream->sender);
	}
	pump_all(stream);
}
