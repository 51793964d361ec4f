#include "supervisor/local/fork_sandbox.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/base/home.h"
#include "supervisor/local/kernel.h"
#include "supervisor/sandbox/fork_files.h"

#define SPARE_SECONDS 60

static void ask_tracker(struct fork_sandbox *sandbox);

/* The folder can be removed only once the tracker has done with it. */
void
fork_sandbox_discard(struct fork_sandbox *sandbox)
{
	if (!sandbox)
		return;
	deadline_stop(&sandbox->expiry);
	planning_cancel(&sandbox->planning);
	fork_sandbox_discard(sandbox->spare);
	sandbox->spare = NULL;
	if (sandbox->is_waiting) {
		sandbox->is_discarded = true;
		return;
	}
	if (sandbox->worker)
		copying_discard(sandbox->parent, sandbox->worker);
	fd_parcel_close(&sandbox->overlays);
	fork_place_free(&sandbox->place);
	plan_release(sandbox->plan);
	tracker_release(sandbox->tracker);
	answer_free(&sandbox->warnings);
	free(sandbox->files);
	free(sandbox);
}

void
fork_sandbox_discard_spare(struct local_session *session)
{
	fork_sandbox_discard(session->lineage.spare);
	session->lineage.spare = NULL;
}

static struct plan_request
request_of(const struct fork_sandbox *sandbox)
{
	const struct session_options *options = &sandbox->parent->base.options;

	return (struct plan_request){&options->template_key, &sandbox->place.launch,
	                             &options->access};
}

static void
on_ended(void *owner, const struct worker_end *end UNUSED)
{
	((struct fork_sandbox *)owner)->worker = NULL;
}

static void
build(struct fork_sandbox *sandbox, struct worker *source)
{
	static const struct worker_events events = {.ended = on_ended};
	struct session_options options = sandbox->parent->base.options;

	options.launch = sandbox->place.launch;
	sandbox->worker = worker_nest(source,
	                              &(struct nest_options){request_of(sandbox), sandbox->overlays,
	                                                     kernel_start_documents(&options)},
	                              &events, sandbox);
	sandbox->overlays.count = 0;
}

/*
 * The tracker answers in order, so the spare has its files by now. No client has seen the guards
 * that came with those files, so they go to this fork.
 */
static bool
adopt_spare(struct fork_sandbox *sandbox)
{
	struct fork_sandbox *spare = sandbox->spare;
	struct fork_place unused = sandbox->place;
	struct plan_request request = request_of(spare);

	if (!spare->worker || !sandbox->parent->worker ||
	    !worker_is_nest_current(spare->worker, sandbox->parent->worker, &request))
		return false;
	sandbox->place = spare->place;
	spare->place = unused;
	sandbox->worker = spare->worker;
	spare->worker = NULL;
	answer_add_guards(&sandbox->warnings, &spare->warnings);
	return true;
}

static void
on_reply(void *context, const struct json *reply, struct fd_parcel *parcel)
{
	struct fork_sandbox *sandbox = context;
	struct fork_place *place = &sandbox->place;
	bool is_reused = json_bool(json_get(reply, "reused"), false);
	bool has_lost_descriptors =
	    !reply_code(reply) && !is_reused &&
	    !fork_files_accept(&place->folder->fork_files, sandbox->tracker, reply, parcel,
	                       &place->launch, &sandbox->overlays);

	sandbox->is_waiting = false;
	if (sandbox->is_discarded) {
		fork_sandbox_discard(sandbox);
		return;
	}

	bool lacks_files = is_reused && !adopt_spare(sandbox);

	fork_sandbox_discard(sandbox->spare);
	sandbox->spare = NULL;
	tracking_take_reply(sandbox->parent, reply, NULL, &sandbox->warnings);
	if (lacks_files)
		ask_tracker(sandbox);
	else if (!has_lost_descriptors)
		sandbox->events->done(sandbox->context, reply_code(reply), reply_message(reply));
	else
		sandbox->events->done(sandbox->context, ERROR_LIMIT,
		                      "Too many open files" SEE_RUNBOOK("out-of-resources"));
}

static void
on_progress(void *context, const char *message)
{
	struct fork_sandbox *sandbox = context;

	if (!sandbox->is_discarded && sandbox->events->progress)
		sandbox->events->progress(sandbox->context, message);
}

static void
put_plain_place(struct buf *call, const char *field, const char *path)
{
	json_open(call, field, '{');
	json_put_string(call, "path", path);
	json_close(call, '}');
}

static void
put_hidden(struct buf *call, const struct view *view, const char *workspace)
{
	json_open(call, "hidden", '[');
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if (view_hides(entry) && path_is_within(entry->path, workspace) &&
		    strlen(entry->path) > strlen(workspace))
			json_put_string(call, NULL, entry->path + strlen(workspace) + 1);
	json_close(call, ']');
}

static void
ask_tracker(struct fork_sandbox *sandbox)
{
	static const struct tracker_events events = {on_reply, on_progress, false};
	struct local_session *parent = sandbox->parent;
	const struct fork_files *files = parent->folder->fork_files;
	char *home = launch_host_path(&parent->base.options.launch, FOLDER_HOME);
	struct fd_parcel parcel = {0};
	struct buf call;

	tracking_begin_request(parent, &call, "fork");
	json_put_string(&call, "folder", sandbox->place.folder->path);
	if (sandbox->spare)
		json_put_string(&call, "spare", sandbox->spare->place.folder->path);
	if (files)
		fork_part_put(&files->home, &call, "home", &parcel);
	else
		put_plain_place(&call, "home", home);
	if (sandbox->files)
		put_plain_place(&call, "workspace", sandbox->files);
	if (sandbox->plan)
		put_hidden(&call, &sandbox->plan->view, parent->base.options.launch.workspace);
	tracking_put_maps(&call, &parcel, parent->worker);
	if (!sandbox->tracker)
		sandbox->tracker = tracker_retain(parent->tracking.tracker);
	sandbox->is_waiting = true;
	tracker_call(sandbox->tracker, &call, &parcel, &events, sandbox);
	free(home);
}

static void
on_planned(struct planning *planning, struct plan *plan, enum error_code code, const char *message)
{
	struct fork_sandbox *sandbox = CONTAINER_OF(planning, struct fork_sandbox, planning);

	sandbox->plan = plan_retain(plan);
	if (plan)
		ask_tracker(sandbox);
	else
		sandbox->events->done(sandbox->context, code, message);
}

/* A new sandbox may hide secrets that the parent's does not, and those must not be copied. */
static void
make_files(struct fork_sandbox *sandbox)
{
	struct plan_request request = request_of(sandbox);

	if (launch_host_workspace(&sandbox->parent->base.options.launch)) {
		sandbox->plan =
		    plan_retain(planning_start(&sandbox->planning, &request, false, on_planned));
		if (!sandbox->plan)
			return;
	}
	ask_tracker(sandbox);
}

static void
on_expiry(struct deadline *deadline)
{
	fork_sandbox_discard_spare(CONTAINER_OF(deadline, struct fork_sandbox, expiry)->parent);
}

struct fork_sandbox *
fork_sandbox_start(struct local_session *parent, const struct worker *source, const char *files,
                   const struct fork_sandbox_events *events, void *context)
{
	struct fork_sandbox *sandbox = xcalloc(1, sizeof(*sandbox));
	struct fork_place *place = &sandbox->place;

	/* A spare is nested in the kernel's sandbox, and a snapshot may be in an earlier one. */
	if (!parent->worker || !worker_shares_namespaces(parent->worker, source))
		fork_sandbox_discard_spare(parent);
	*sandbox = (struct fork_sandbox){.parent = parent,
	                                 .events = events,
	                                 .context = context ?: sandbox,
	                                 .files = xstrdup(files),
	                                 .spare = parent->lineage.spare};
	parent->lineage.spare = NULL;
	if (sandbox->spare)
		deadline_stop(&sandbox->spare->expiry);
	deadline_init(&sandbox->expiry, on_expiry);
	/* The fork has no session yet. fork_finish() gives it this launch, in place of its own. */
	launch_copy(&place->launch, &parent->base.options.launch);
	launch_isolate(&place->launch);
	place->launch.folder = home_session_folder();
	place->folder = folder_new_shared(xstrdup(place->launch.folder));
	if (parent->workspace)
		place->workspace = folder_new_workspace(place->folder, NULL);
	make_files(sandbox);
	return sandbox;
}

/* A spare that has failed stays until it is asked for, and is then passed over. */
static void
on_spare_done(void *context, enum error_code code, const char *message UNUSED)
{
	struct fork_sandbox *spare = context;
	struct worker *kernel = spare->parent->worker;

	if (!code && kernel && worker_is_ready(kernel))
		build(spare, kernel);
}

struct worker *
fork_sandbox_build(struct fork_sandbox *sandbox, struct worker *source)
{
	static const struct fork_sandbox_events spare_events = {.done = on_spare_done};
	struct local_session *parent = sandbox->parent;

	if (!sandbox->worker)
		build(sandbox, source);
	parent->lineage.spare =
	    fork_sandbox_start(parent, source, sandbox->files, &spare_events, NULL);
	deadline_set(&parent->lineage.spare->expiry, SPARE_SECONDS);

	struct worker *worker = sandbox->worker;

	sandbox->worker = NULL;
	return worker;
}
