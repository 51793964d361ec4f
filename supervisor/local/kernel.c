#include "supervisor/local/kernel.h"

#include "common/alloc.h"
#include "supervisor/base/home.h"
#include "supervisor/kernel/environment.h"
#include "supervisor/kernel/spare.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/run.h"
#include "supervisor/services/document_tree.h"
#include <time.h>

static void
on_ready(void *owner)
{
	lifecycle_dispatch(owner, &(struct event){.kind = READY});
}

static void
on_output(void *owner, enum stream stream, const char *text, size_t len)
{
	struct session *session = owner;

	if (session->run && session->run->type == REQUEST_EXECUTE)
		run_take_output(session->run, stream, text, len);
	else
		capture_add(&session->output[stream], text, len);
}

static bool
on_record(void *owner, struct record *record)
{
	struct session *session = owner;
	struct input_header header;

	if (record->tag == RECORD_COLD_CACHE) {
		template_key_warm_caches(&session->options.template_key);
		return true;
	}
	if (session->run)
		return run_take_record(session->run, record);
	/* A thread may ask for input just as its cell ends. */
	if (record->tag != RECORD_INPUT_REQUEST || !record_take(record, &header, sizeof(header)))
		return false;
	worker_send_input(session->worker, header.serial, NULL, 0);
	return true;
}

static void
on_worker_call(void *owner, struct worker_call *worker_call)
{
	struct session *session = owner;

	if (session->run)
		run_take_worker_call(session->run, worker_call);
	else
		worker_call_fail(worker_call, "no cell is running");
}

static void
on_done(void *owner, const struct job_report *report)
{
	lifecycle_dispatch(owner, &(struct event){DONE, .report = report});
}

static void
on_survivors_ended(void *owner, const struct worker_end *end)
{
	struct session *session = owner;

	if (end->code == ERROR_LIMIT)
		replace_string(
		    &session->notice,
		    xstrdup("the processes that earlier cells left running took the session "
		            "past its limit on memory or processes, and were killed"));
	lifecycle_release(session);
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	static const struct worker_events of_survivors = {.output = on_output,
	                                                  .ended = on_survivors_ended};
	struct session *session = owner;

	if (end->survivors) {
		lifecycle_retain(session);
		worker_hand_over(end->survivors, &of_survivors, session);
	}
	session->worker = NULL;
	lifecycle_dispatch(session, &(struct event){ENDED, .end = end});
}

static const struct worker_events events = {on_ready,       on_output, on_record,
                                            on_worker_call, on_done,   on_ended};

void
kernel_make_folders(struct session *session)
{
	struct session_options *options = &session->options;

	/* On a backend the files outlast the link, for the next supervisor there to find. */
	bool is_kept = settings.relay_folder && !session->principal;

	if (is_kept)
		options->launch.folder = xasprintf("%s/session", settings.relay_folder);
	else if (!options->launch.folder)
		options->launch.folder = home_session_folder();
	options->folder = folder_new_shared(xstrdup(options->launch.folder));
	if (!options->launch.workspace)
		options->workspace = folder_new_workspace(options->folder, NULL);
	if (!is_kept)
		return;
	options->folder->is_kept = true;
	if (options->workspace)
		options->workspace->is_kept = true;
	/* So that a fork does not meet what an earlier one has left. */
	options->folder->workspaces = (unsigned long)time(NULL) * 1000;
}

void
kernel_start(struct session *session)
{
	struct session_options *options = &session->options;
	struct launch *launch = &options->launch;

	if (!options->folder) {
		session->worker =
		    settings.relay_folder ? NULL : spare_claim(&options->template_key, launch);
		kernel_make_folders(session);
	} else {
		home_restore_scratch();
		lost_folders_note_start(session);
	}
	if (session->worker)
		worker_hand_over(session->worker, &events, session);
	else
		session->worker = worker_start(&options->template_key, launch,
		                               launch->has_documents ? tree_start(session) : -1,
		                               &events, session);
}

void
kernel_prepare(struct session *session)
{
	struct buf changes = {0};

	worker_set_limits(session->worker, &session->options.limits);
	environment_for_worker(&session->options.launch, &session->options.env, &changes);
	if (changes.len > 0)
		worker_send_job(session->worker, JOB_ENVIRONMENT, (struct job_header){0}, NULL,
		                changes.data, changes.len);
	buf_free(&changes);
}

void
kernel_adopt(struct session *session, struct worker *copy)
{
	session->worker = copy;
	worker_hand_over(copy, &events, session);
	worker_set_limits(copy, &session->options.limits);
	worker_watch_survivors(copy);
}
