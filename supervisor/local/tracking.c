#include "supervisor/local/tracking.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "protocol/places.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/runs.h"
#include "supervisor/local/undo_steps.h"
#include "supervisor/sandbox/confinement.h"
#include "supervisor/sandbox/fork_files.h"

static void
take_guards(struct answer *answer, const struct json *reply)
{
	JSON_FOREACH (guard, json_get(reply, "guards"))
		answer_add_guard(answer, json_string(json_get(guard, "kind")),
		                 json_string(json_get(guard, "message")));
}

void
tracking_take_reply(struct local_session *session, const struct json *reply, struct buf *members,
                    struct answer *answer)
{
	static const char *const fields[] = {"changed", "changed_omitted"};

	for (size_t i = 0; members && i < COUNT_OF(fields); i++)
		if (json_get(reply, fields[i]))
			json_put_member(members, json_get(reply, fields[i]));
	answer_add_guards(answer, &session->tracking.notices);
	answer_free(&session->tracking.notices);
	session->tracking.notices = (struct answer){0};
	take_guards(answer, reply);
}

void
tracking_put_restricted(const struct local_session *session, struct buf *request, const char *field,
                        bool only_hidden)
{
	const struct launch *launch = &session->base.options.launch;
	const struct view *view = session->plan ? &session->plan->view : &(struct view){0};
	struct strlist paths = {0};

	for (size_t i = 0; launch->workspace && i < view->count; i++)
		if (only_hidden ? view_hides(&view->entries[i]) : view_restricts(&view->entries[i]))
			strlist_add(&paths, view->entries[i].path);
	/* With no sandbox nothing is hidden, but the tracker must not follow its own files. */
	if (launch->workspace && launch->isolation == ISOLATION_NONE)
		strlist_add_all(&paths, confinement_hidden());
	json_open(request, field, '[');
	for (size_t i = 0; i < paths.count; i++)
		if (path_is_within(paths.items[i], launch->workspace) &&
		    strlen(paths.items[i]) > strlen(launch->workspace))
			json_put_string(request, NULL,
			                paths.items[i] + strlen(launch->workspace) + 1);
	json_close(request, ']');
	strlist_free(&paths);
}

/* What an undo records for a host folder must outlast the supervisor. */
static void
put_workspace(const struct local_session *session, struct buf *request, struct fd_parcel *parcel)
{
	const struct launch *launch = &session->base.options.launch;
	const struct fork_files *files = session->folder->fork_files;

	if (files && (!launch->managed || strcmp(launch->managed, FOLDER_WORKSPACE) == 0)) {
		fork_part_put(&files->workspace, request, "workspace", parcel);
		return;
	}

	char *path = launch_host_path(launch, FOLDER_WORKSPACE);
	char *undo_folder = launch->workspace ? places_undo() : NULL;

	json_open(request, "workspace", '{');
	json_put_string(request, "path", path);
	json_put_any_string(request, "undo_folder", undo_folder);
	tracking_put_restricted(session, request, "hidden", true);
	json_close(request, '}');
	free(undo_folder);
	free(path);
}

static void
on_opened(void *context, const struct json *reply, struct fd_parcel *parcel UNUSED)
{
	struct tracking *tracking = context;

	tracking->opening = NULL;
	tracking->is_told = !reply_code(reply);
	if (reply_code(reply))
		answer_add_guard(&tracking->notices, "files", reply_message(reply));
	take_guards(&tracking->notices, reply);
}

void
tracking_introduce(struct local_session *session)
{
	static const struct tracker_events events = {.done = on_opened};
	static int64_t count;
	struct tracking *tracking = &session->tracking;
	const struct launch *launch = &session->base.options.launch;
	const struct fork_files *files = session->folder->fork_files;
	struct fd_parcel parcel = {0};
	struct buf request;

	if (!tracking->tracker) {
		tracking->id = ++count;
		tracking->tracker = files ? tracker_retain(files->tracker)
		                          : tracker_get(launch->workspace ?: launch->folder);
	}
	if (tracking->generation != tracker_generation(tracking->tracker)) {
		tracking->generation = tracker_generation(tracking->tracker);
		tracking->is_told = false;
		if ((tracking->last_unknown = tracking->spans) > 0)
			answer_add_guard(&tracking->notices, "files",
			                 "the program that tracks files has died, so what earlier "
			                 "cells changed can no longer be undone or listed");
	}
	if (tracking->is_told)
		return;

	char *shown = launch_path(launch, FOLDER_WORKSPACE);

	tracker_begin(&request, "open");
	json_put_integer(&request, "id", tracking->id);
	put_workspace(session, &request, &parcel);
	json_put_string(&request, "shown", shown);
	json_put_bool(&request, "tracks", session->base.options.tracks_files);
	json_put_bool(&request, "is_fork", session->lineage.is_isolated_fork);
	if (tracking->opening)
		tracker_call_abandon(tracking->opening);
	tracking->opening = tracker_call(tracking->tracker, &request, &parcel, &events, tracking);
	tracking->is_told = true;
	free(shown);
}

/* A new kernel may be in a new folder at the workspace's path. */
void
tracking_prepare(struct local_session *session)
{
	session->tracking.is_told = false;
	if (session->base.options.tracks_files)
		tracking_introduce(session);
}

void
tracking_begin_request(struct local_session *session, struct buf *request, const char *op)
{
	tracking_introduce(session);
	tracker_begin(request, op);
	json_put_integer(request, "id", session->tracking.id);
}

void
tracking_put_maps(struct buf *request, struct fd_parcel *parcel, const struct worker *worker)
{
	char path[32];

	if (!worker || !worker_pid(worker))
		return;
	snprintf(path, sizeof(path), "/proc/%d/maps", worker_pid(worker));
	tracker_put_descriptor(request, "maps", parcel, open(path, O_RDONLY | O_CLOEXEC));
}

void
tracking_send_progress(struct request *request, const char *message)
{
	if (!request || request_is_paused(request))
		return;
	json_put_string(frame_begin(request, "progress"), "message", message);
	frame_end(request);
}

static void
on_span_progress(void *context, const char *message)
{
	tracking_send_progress(((struct span *)context)->listener, message);
}

/* The cell runs all the same, and its `changed` is null. */
static void
on_span_reply(void *context, const struct json *reply, struct fd_parcel *parcel UNUSED)
{
	struct span *span = context;
	struct tracking *tracking = &span->session->tracking;

	span->call = NULL;
	span->listener = NULL;
	tracking_take_reply(span->session, reply, &span->changed, &span->warnings);
	if (reply_code(reply)) {
		char *message =
		    xasprintf("what this changes is not tracked, and cannot be undone: %s",
		              reply_message(reply));

		answer_add_guard(&span->warnings, "files", message);
		json_put_null(&span->changed, "changed");
		tracking->last_unknown = tracking->spans;
		span->number = 0;
		free(message);
	}
	span->done(span);
}

static const struct tracker_events span_events = {on_span_reply, on_span_progress, false};

void
span_begin(struct span *span, struct local_session *session, bool is_undoable,
           void (*done)(struct span *span))
{
	struct buf request;

	tracking_begin_request(session, &request, "begin");
	span->number = ++session->tracking.spans;
	span->session = session;
	span->done = done;
	json_put_integer(&request, "span", span->number);
	json_put_bool(&request, "undoable", is_undoable);
	json_put_integer(&request, "oldest", undo_steps_first_span(session));
	span->call = tracker_call(session->tracking.tracker, &request, NULL, &span_events, span);
}

void
span_end(struct span *span, void (*done)(struct span *span))
{
	struct local_session *session = span->session;
	struct fd_parcel parcel = {0};
	struct buf request;

	tracking_begin_request(session, &request, "end");
	json_put_integer(&request, "span", span->number);
	tracking_put_maps(&request, &parcel, session->worker);
	span->number = 0;
	span->done = done;
	span->call = tracker_call(session->tracking.tracker, &request, &parcel, &span_events, span);
}

void
span_abandon(struct span *span)
{
	if (span->call)
		tracker_call_abandon(span->call);
	span->call = NULL;
	span->listener = NULL;
	if (!span->number)
		return;
	span_end(span, NULL);
	tracker_call_abandon(span->call);
	span->call = NULL;
}

bool
span_is_ending(const struct span *span)
{
	return span->call && !span->number;
}

void
span_put_changed(const struct span *span, struct buf *out)
{
	if (span->changed.len == 0)
		return;
	buf_add_char(out, ',');
	buf_add(out, span->changed.data, span->changed.len);
}

void
span_free(struct span *span)
{
	buf_free(&span->changed);
	answer_free(&span->warnings);
}

static void
on_cell_begun(struct span *span)
{
	lifecycle_end_task(span->session);
}

static void
abort_wait(struct task *task, enum error_code code UNUSED, const char *message UNUSED)
{
	span_abandon(&CONTAINER_OF(task, struct run, span_wait)->span);
}

static void
interrupt_wait(struct task *task)
{
	struct run *run = CONTAINER_OF(task, struct run, span_wait);

	span_abandon(&run->span);
	lifecycle_end_task(run->session);
}

struct task *
tracking_start_cell(struct local_session *session, struct request *request)
{
	struct run *run = runs_of(session, request);

	run->span_wait = (struct task){.abort = abort_wait, .interrupt = interrupt_wait};
	run->span.listener = request;
	span_begin(&run->span, session, !run->is_background, on_cell_begun);
	return &run->span_wait;
}

void
tracking_free(struct tracking *tracking)
{
	struct buf request;

	if (tracking->opening)
		tracker_call_abandon(tracking->opening);
	if (tracking->tracker && tracking->generation == tracker_generation(tracking->tracker)) {
		tracker_begin(&request, "close");
		json_put_integer(&request, "id", tracking->id);
		tracker_call(tracking->tracker, &request, NULL, NULL, NULL);
	}
	tracker_release(tracking->tracker);
	answer_free(&tracking->notices);
}
