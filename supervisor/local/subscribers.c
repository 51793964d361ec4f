#include "supervisor/local/subscribers.h"

#include <inttypes.h>

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/local/kept_output.h"
#include "supervisor/local/response.h"
#include "supervisor/local/run.h"
#include "supervisor/local/streamer.h"
#include "supervisor/session/request_type.h"

/* A subscriber waits while its connection has this much unsent. */
#define SLOW_READER_BYTES (256 * KIB)
#define LAG_BYTES (4 * MIB)

static void pump(struct subscriber *subscriber);

static void
send_entry(struct request *request, int64_t seq, const struct journal_entry *entry)
{
	struct buf *out = frame_begin(request, entry->kind == ENTRY_DISPLAY        ? "display"
	                                       : entry->kind == ENTRY_CLEAR_OUTPUT ? "clear_output"
	                                                                           : "stream");

	json_put_integer(out, "seq", seq);
	if (entry->kind <= ENTRY_STDERR) {
		json_put_string(out, "name", stream_name((enum stream)entry->kind));
		json_put_text(out, "text", entry->payload, entry->len);
	} else {
		json_put_raw(out, NULL, entry->payload, entry->len);
	}
	frame_end_numbered(request, seq);
}

/* The sender goes on to its response even if the disk has failed to give frames back. */
static bool
has_missed_frames(const struct subscriber *subscriber)
{
	const struct run *run = subscriber->run;

	return subscriber != run->sender &&
	       MAX(subscriber->cursor.seq, subscriber->from) < run->journal.first.seq;
}

/* Returns whether it has caught up. */
static bool
send_entries(struct subscriber *subscriber, size_t backlog)
{
	struct journal *journal = &subscriber->run->journal;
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
	return subscriber->cursor.seq == journal->end.seq;
}

/* Returns its request, for the caller to answer before it releases the run. */
static struct request *
remove_subscriber(struct subscriber *subscriber)
{
	struct request *request = subscriber->request;

	LIST_REMOVE(subscriber, entry);
	watch_cancel(&subscriber->drained);
	watch_cancel(&subscriber->gone);
	deadline_stop(&subscriber->patience);
	if (subscriber->run->sender == subscriber)
		subscriber->run->sender = NULL;
	free(subscriber);
	return request;
}

static void
answer(struct subscriber *subscriber)
{
	struct run *run = subscriber->run;
	bool is_attached = subscriber != run->sender;

	if (subscriber->only_waits)
		request_succeed(remove_subscriber(subscriber));
	else
		respond_to_run(remove_subscriber(subscriber), run, is_attached);
	run_release(run);
}

static void
release_displays(struct run *run)
{
	for (size_t i = 0; i < run->held_count; i++)
		worker_call_answer(run->held[i], NULL, 0);
	run->held_count = 0;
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
	struct run *run = subscriber->run;
	bool is_due = run_has_ended(run) || subscriber->has_waited;
	bool caught_up = send_entries(subscriber, SLOW_READER_BYTES);

	if (has_missed_frames(subscriber)) {
		request_fail(remove_subscriber(subscriber), ERROR_LIMIT,
		             "the run's frames before seq %" PRId64 " are no longer kept%s",
		             run->journal.first.seq,
		             run->journal.lost_to_disk ? ": " OUTPUT_LOST_CAUSE : "");
		run_release(run);
		return;
	}
	if (subscriber == run->sender && !subscribers_lag(run))
		release_displays(run);
	if (!caught_up || (is_due && request_backlog(subscriber->request) > SLOW_READER_BYTES))
		connection_watch(connection, CONNECTION_DRAINED, &subscriber->drained, on_drained);
	else if (is_due)
		answer(subscriber);
}

static void
pump_all(struct run *run)
{
	for (struct subscriber *subscriber, *next = LIST_FIRST(&run->subscribers);
	     (subscriber = next);) {
		next = LIST_NEXT(subscriber, entry);
		pump(subscriber);
	}
}

static void
on_patience(struct deadline *deadline)
{
	struct subscriber *subscriber = CONTAINER_OF(deadline, struct subscriber, patience);

	deadline_stop(deadline);
	subscriber->has_waited = true;
	pump(subscriber);
}

static void
on_gone(struct watch *watch)
{
	answer(CONTAINER_OF(watch, struct subscriber, gone));
}

static bool
is_awaited(const struct journal *journal, int64_t seq)
{
	const struct subscriber *subscriber;

	LIST_FOREACH (subscriber, &CONTAINER_OF(journal, struct run, journal)->subscribers, entry)
		if (MAX(subscriber->cursor.seq, subscriber->from) < seq)
			return true;
	return false;
}

static struct subscriber *
add_subscriber(struct run *run, struct request *request)
{
	struct subscriber *subscriber = xcalloc(1, sizeof(*subscriber));

	run->journal.is_awaited = is_awaited;
	subscriber->run = run_retain(run);
	subscriber->request = request;
	request->frame_cap = MAX(request->frame_cap, run->frame_cap);
	subscriber->takes_calls = request_is(request, REQUEST_CELL) || run->is_background;
	deadline_init(&subscriber->patience, on_patience);
	LIST_INSERT_HEAD(&run->subscribers, subscriber, entry);
	return subscriber;
}

void
subscribers_add_sender(struct run *run, struct request *request)
{
	run->sender = add_subscriber(run, request);
}

void
subscribers_attach(struct run *run, struct request *request, int64_t from, double wait)
{
	struct subscriber *subscriber = add_subscriber(run, request);

	subscriber->from = from;
	connection_watch(request->connection, CONNECTION_GONE, &subscriber->gone, on_gone);
	subscriber->has_waited = wait == 0;
	deadline_set(&subscriber->patience, wait);
	pump(subscriber);
}

void
subscribers_await_end(struct run *run, struct request *request)
{
	struct subscriber *subscriber = add_subscriber(run, request);

	subscriber->from = INT64_MAX;
	subscriber->only_waits = true;
	subscriber->takes_calls = false;
	connection_watch(request->connection, CONNECTION_GONE, &subscriber->gone, on_gone);
	pump(subscriber);
}

void
subscribers_publish(struct run *run, enum entry_kind kind, const char *payload, size_t len)
{
	journal_add(&run->journal, kind, payload, len);
	pump_all(run);
	journal_trim(&run->journal, run->sender ? run->sender->cursor : run->journal.end,
	             run->is_listed ? MAX(JOURNAL_BYTES, run->frame_cap) : 0);
}

bool
subscribers_lag(const struct run *run)
{
	return run->sender && run->journal.end.offset - run->sender->cursor.offset > LAG_BYTES;
}

void
subscribers_acknowledge(struct run *run, struct worker_call *worker_call)
{
	if (!subscribers_lag(run)) {
		worker_call_answer(worker_call, NULL, 0);
		return;
	}
	run->held = xreallocarray(run->held, run->held_count + 1, sizeof(struct worker_call *));
	run->held[run->held_count++] = worker_call;
}

struct request *
subscribers_listener(struct run *run)
{
	struct subscriber *subscriber, *chosen = NULL;

	LIST_FOREACH (subscriber, &run->subscribers, entry)
		if (subscriber->takes_calls && !subscriber->request->connection->input_ended &&
		    subscriber->cursor.seq >= run->journal.first.seq &&
		    (!chosen || subscriber == run->sender))
			chosen = subscriber;
	if (!chosen || !send_entries(chosen, MAX_BACKLOG_BYTES) ||
	    chosen->request->connection->out.len >= MAX_BACKLOG_BYTES + run->frame_cap)
		return NULL;
	return chosen->request;
}

void
subscribers_conclude(struct run *run)
{
	release_displays(run);
	if (run->sender) {
		send_entries(run->sender, SIZE_MAX);
		answer(run->sender);
	}
	pump_all(run);
}
