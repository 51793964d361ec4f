#include "supervisor/local/kernel.h"

#include <time.h>

#include "common/alloc.h"
#include "supervisor/base/home.h"
#include "supervisor/kernel/caches.h"
#include "supervisor/kernel/spare.h"
#include "supervisor/kernel/spawned.h"
#include "supervisor/local/idle_stream.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/remount.h"
#include "supervisor/local/run.h"
#include "supervisor/session/sharing.h"

static int (*start_documents)(struct session_options *options);

void
kernel_register_documents(int (*start)(struct session_options *options))
{
	start_documents = start;
}

int
kernel_start_documents(struct session_options *options)
{
	return options->launch.has_documents ? start_documents(options) : -1;
}

static void
on_ready(void *owner)
{
	lifecycle_dispatch(owner, &(struct event){.kind = READY});
}

static void
on_output(void *owner, enum std_stream stream, const char *text, size_t len)
{
	struct local_session *session = owner;

	if (session->run && session->run->has_output)
		run_take_output(session->run, stream, text, len);
	else
		idle_stream_take_output(session, stream, text, len);
}

static bool
on_record(void *owner, struct record *record)
{
	struct local_session *session = owner;
	struct input_header header;

	if (record->tag == RECORD_COLD_CACHE) {
		const struct session_options *options = &session->base.options;

		if (session->plan)
			caches_warm(session->plan, options->template_key.language,
			            options->launch.isolation);
		return true;
	}
	if (session->run)
		return run_take_record(session->run, record);
	/* A thread may ask for input just as its cell ends. */
	if (record->tag == RECORD_AWAITING_PIPE)
		return true;
	if (record->tag != RECORD_INPUT_REQUEST || !record_take(record, &header, sizeof(header)))
		return false;
	worker_send_input(session->worker, header.serial, NULL, 0);
	return true;
}

static void
on_worker_call(void *owner, struct worker_call *worker_call)
{
	struct local_session *session = owner;

	if (session->run && session->run->has_output)
		run_take_worker_call(session->run, worker_call);
	else
		idle_stream_take_worker_call(session, worker_call);
}

static void
on_done(void *owner, const struct job_report *report)
{
	lifecycle_dispatch(owner, &(struct event){DONE, .report = report});
}

static void
on_survivors_ended(void *owner, const struct worker_end *end)
{
	struct local_session *session = owner;

	if (end->code == ERROR_LIMIT)
		replace_string(
		    &session->notice,
		    xstrdup("the processes that earlier cells left running took the session "
		            "past its limit on memory or processes, and were killed"));
	session_release(&session->base);
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	static const struct worker_events of_survivors = {.output = on_output,
	                                                  .ended = on_survivors_ended};
	struct local_session *session = owner;

	if (end->survivors) {
		session_retain(&session->base);
		worker_hand_over(end->survivors, &of_survivors, session);
	}
	session->worker = NULL;
	lifecycle_dispatch(session, &(struct event){ENDED, .end = end});
}

static const struct worker_events events = {on_ready,       on_output, on_record,
                                            on_worker_call, on_done,   on_ended};

void
kernel_make_folders(struct local_session *session)
{
	struct session_options *options = &session->base.options;

	if (session->folder)
		return;

	/* On a backend the files outlast the link, for the next remote supervisor to find. */
	bool is_kept = settings.relay_folder && !session->parent;

	if (is_kept)
		options->launch.folder = xasprintf("%s/session", settings.relay_folder);
	else if (!options->launch.folder)
		options->launch.folder = home_session_folder();
	session->folder = folder_new_shared(xstrdup(options->launch.folder));
	if (!options->launch.workspace)
		session->workspace = folder_new_workspace(session->folder, NULL);
	if (!is_kept)
		return;
	session->folder->is_kept = true;
	if (session->workspace)
		session->workspace->is_kept = true;
	/* So that a fork's workspace does not get the name of an earlier supervisor's fork. */
	session->folder->workspaces = (unsigned long)time(NULL) * 1000;
}

static bool
may_join(const struct local_session *session, const struct worker *worker)
{
	const char *workspace = session->base.options.launch.workspace;

	return worker && worker_is_joinable(worker) &&
	       (!workspace || worker_works_in(worker, workspace));
}

/*
 * A worker in the sandbox that the session shares, or that its processes are in; or NULL if a new
 * sandbox is to be made.
 */
static const struct worker *
find_sharer(struct local_session *session)
{
	struct session *base = &session->base;

	do {
		const struct local_session *other = local_session_of(base);
		const struct worker *process = spawned_find_joinable(&other->limits);
		/* During an undo, only copies are left. */
		const struct worker *worker = other->worker
		                                  ?: other->takeover
		                                     ? other->limits.workers.lh_first
		                                     : NULL;

		if (may_join(session, process))
			return process;
		if (may_join(session, worker))
			return worker;
	} while ((base = base->next_sharer) != &session->base);
	return NULL;
}

void
kernel_start(struct local_session *session)
{
	struct session_options *options = &session->base.options;
	struct launch *launch = &options->launch;
	struct plan_request request = {&options->template_key, launch, &options->access};

	if (!session->folder) {
		if (!settings.relay_folder && !session->parent)
			session->worker =
			    spare_claim(&request, options->is_configured, &launch->folder);
		kernel_make_folders(session);
	} else {
		home_restore_scratch();
		lost_folders_note_start(session);
	}
	if (session->worker) {
		worker_hand_over(session->worker, &events, session);
		return;
	}

	const struct worker *sharer = find_sharer(session);
	struct start_options start = {.tree = sharer ? -1 : kernel_start_documents(options),
	                              .sharer = sharer,
	                              .is_restart = session->base.established,
	                              .keeps_template = options->is_configured,
	                              .mounts = folder_mounts(session->folder)};

	session->worker = worker_start(&request, &start, &events, session);
}

char *
kernel_describe_failure(struct local_session *session, const struct worker_end *end)
{
	struct buf output = {0};

	if (end->code == ERROR_NO_KERNEL) {
		capture_render(&session->output[STREAM_STDERR], &output);
		capture_clear(&session->output[STREAM_STDERR]);
	}

	const char *text = buf_string(&output),
	           *remark = template_blame_sandbox(session->base.options.launch.isolation, text);
	char *message =
	    xasprintf("%s%s%s%s", end->cause,
	              *remark && session->base.next_sharer != &session->base
	                  ? " (a shared sandbox shows only what its first session needed)"
	                  : remark,
	              *text ? ":\n" : "", text);

	buf_free(&output);
	return message;
}

void
kernel_prepare(struct local_session *session)
{
	remount_reset(session);
	plan_release(session->plan);
	session->plan = plan_retain(worker_plan(session->worker));
	session->has_ipython = worker_report(session->worker)->has_ipython;
	worker_set_limits(session->worker, &session->limits);
	worker_watch_survivors(session->worker);
	worker_set_environment(session->worker, &session->base.options.env);
	ports_follow_kernel(session);
	tracking_prepare(session);
}

void
kernel_adopt(struct local_session *session, struct worker *copy)
{
	session->worker = copy;
	remount_reset(session);
	worker_hand_over(copy, &events, session);
	worker_set_limits(copy, &session->limits);
	worker_watch_survivors(copy);
	ports_follow_kernel(session);
}
