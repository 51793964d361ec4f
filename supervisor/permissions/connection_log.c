#include "supervisor/permissions/connection_log.h"

#include <ev.h>
#include <string.h>
#include <sys/queue.h>

#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"
#include "supervisor/config/grants.h"
#include "supervisor/permissions/audit_queue.h"

#define WINDOW_SECONDS 60

struct tally {
	char *record; /* an object that is still open */
	int64_t repeats;
	bool is_on_disk;
};

/* One sandbox's minute. */
struct window {
	LIST_ENTRY(window) entry;
	char *sandbox;
	char *session; /* of its first record */
	ev_timer end;
	struct tally *tallies;
	size_t count, refusals, permissions;
};

struct writing {
	char *sandbox, *record;
	reply_callback *done;
	void *context;
};

static LIST_HEAD(, window) windows;

static struct window *
find_window(const char *sandbox)
{
	struct window *window;

	LIST_FOREACH (window, &windows, entry)
		if (strcmp(window->sandbox, sandbox) == 0)
			break;
	return window;
}

static struct tally *
find_tally(const struct window *window, const char *record)
{
	for (size_t i = 0; window && i < window->count; i++)
		if (strcmp(window->tallies[i].record, record) == 0)
			return &window->tallies[i];
	return NULL;
}

static void
warn_if_failed(void *context UNUSED, const struct json *reply)
{
	if (reply_code(reply))
		log_warning("a connection's record is lost: %s", reply_message(reply));
}

static void
append(const char *record, int64_t repeats, reply_callback *done, void *context)
{
	struct buf text = {0};

	buf_add_string(&text, record);
	if (repeats > 0)
		json_put_integer(&text, "repeats", repeats);
	json_close(&text, '}');
	audit_queue_append(&text, done, context);
}

static void
on_window_end(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	struct window *window = CONTAINER_OF(timer, struct window, end);

	ev_timer_stop(loop, timer);
	LIST_REMOVE(window, entry);
	for (size_t i = 0; i < window->count; i++) {
		const struct tally *tally = &window->tallies[i];

		if (tally->repeats > 0)
			append(tally->record, tally->repeats, warn_if_failed, NULL);
		free(tally->record);
	}
	free(window->tallies);
	free(window->sandbox);
	free(window->session);
	free(window);
}

static struct window *
open_window(const struct connection_record *record)
{
	struct window *window = xcalloc(1, sizeof(*window));

	window->sandbox = xstrdup(record->sandbox);
	window->session = xstrdup(record->session);
	ev_timer_init(&window->end, on_window_end, WINDOW_SECONDS, 0);
	ev_timer_start(EV_DEFAULT, &window->end);
	LIST_INSERT_HEAD(&windows, window, entry);
	return window;
}

static struct tally *
add_tally(struct window *window, const char *record)
{
	window->tallies = xgrow(window->tallies, window->count, sizeof(struct tally));
	window->tallies[window->count] = (struct tally){.record = xstrdup(record)};
	return &window->tallies[window->count++];
}

static char *
format(const struct connection_record *record)
{
	struct buf text = {0};

	json_open(&text, NULL, '{');
	json_put_string(&text, "event", "decision");
	json_put_string(&text, "session", record->session);
	json_put_string(&text, "tool", pseudo_tools[NEED_NETWORK]);
	json_put_string(&text, "target", record->target);
	json_put_bool(&text, "ok", !record->code);
	json_put_any_string(&text, "error", record->code ? error_name(record->code) : NULL);
	json_put_any_string(&text, "reason", record->reason);
	json_put_any_string(&text, "grant", record->grant);
	if (record->approval)
		json_put_integer(&text, "approval", record->approval);
	return buf_take(&text);
}

void
connection_log_count(const struct connection_record *record, int64_t count)
{
	struct window *window = find_window(record->sandbox) ?: open_window(record);
	char *text = format(&(struct connection_record){
	    .session = record->session, .target = "*", .code = ERROR_FORBIDDEN});

	(find_tally(window, text) ?: add_tally(window, text))->repeats += MIN(count, INT32_MAX);
	free(text);
}

static void
on_written(void *context, const struct json *reply)
{
	struct writing *writing = context;
	struct tally *tally = find_tally(find_window(writing->sandbox), writing->record);

	if (tally && !reply_code(reply))
		tally->is_on_disk = true;
	warn_if_failed(NULL, reply);
	if (writing->done)
		writing->done(writing->context, reply);
	free(writing->sandbox);
	free(writing->record);
	free(writing);
}

bool
connection_log_has_room(const char *sandbox)
{
	const struct window *window = find_window(sandbox);

	return !window || window->permissions < MAX_LOGGED_PERMISSIONS;
}

bool
connection_log_add(const struct connection_record *record, reply_callback *done, void *context)
{
	struct window *window = find_window(record->sandbox) ?: open_window(record);
	char *text = format(record);
	struct tally *tally = find_tally(window, text);

	/* No connection is allowed on the word of a record that may have been lost. */
	if (tally && (tally->is_on_disk || record->code)) {
		tally->repeats++;
	} else if (record->code && window->refusals >= MAX_LOGGED_REFUSALS) {
		connection_log_count(record, 1);
	} else {
		struct writing *writing = xcalloc(1, sizeof(*writing));

		if (!tally) {
			add_tally(window, text);
			++*(record->code ? &window->refusals : &window->permissions);
		}
		*writing = (struct writing){xstrdup(record->sandbox), text, done, context};
		append(text, 0, on_written, writing);
		return true;
	}
	free(text);
	return false;
}

void
connection_log_flush(const char *session)
{
	for (struct window *window, *next = LIST_FIRST(&windows); (window = next);) {
		next = LIST_NEXT(window, entry);
		if (!session || strcmp(window->session, session) == 0)
			on_window_end(EV_DEFAULT, &window->end, 0);
	}
}
