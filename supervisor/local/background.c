#include "supervisor/local/background.h"

#include "common/alloc.h"
#include "supervisor/local/copying.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/response.h"
#include "supervisor/local/runs.h"

static void
on_output(void *owner, enum std_stream stream, const char *text, size_t len)
{
	run_take_output(owner, stream, text, len);
}

static bool
on_record(void *owner, struct record *record)
{
	return run_take_record(owner, record);
}

static void
on_worker_call(void *owner, struct worker_call *worker_call)
{
	run_take_worker_call(owner, worker_call);
}

/* The run is not answered until the copy has flushed its files, and its processes are gone. */
static void
on_done(void *owner, const struct job_report *report)
{
	struct run *run = owner;
	struct worker *worker = run->worker;

	run_note_report(run, report);
	worker_finish(worker, settings.grace, false);
}

static void
on_ended(void *owner, const struct worker_end *end)
{
	struct run *run = owner;
	struct local_session *session = run->session;

	if (run->worker)
		run_note_death(run, end);
	run_end(run);
	session->background_runs--;
	lifecycle_touch(session);
	session_release(&session->base);
}

static void
refuse(struct request *request, enum error_code code, const char *message)
{
	struct run *run = request->run;

	stream_add_sender(&run->stream, request);
	run_note_refusal(run, code, message);
	run_end(run);
}

static void
on_made(struct copying *copying, struct worker *copy)
{
	static const struct worker_events events = {.output = on_output,
	                                            .record = on_record,
	                                            .worker_call = on_worker_call,
	                                            .done = on_done,
	                                            .ended = on_ended};
	struct local_session *session = copying->session;
	struct run *run = copying->request->run;

	if (run->is_cancelled) {
		copying_discard(session, copy);
		refuse(copying->request, ERROR_ABORTED, "cancelled");
		return;
	}
	answer_add_guards(&run->answer, &copying->answer);
	session_retain(&session->base);
	session->background_runs++;
	worker_hand_over(copy, &events, run);
	worker_set_limits(copy, &session->limits);
	worker_mark_as_background_run(copy, session->worker);
	run_begin(run, copying->request, copy);
	respond_with_run_id(copying->request, run);
}

static void
on_failed(struct copying *copying, enum error_code code, const char *message)
{
	refuse(copying->request, code, message);
}

struct task *
background_start(struct local_session *session, struct request *request)
{
	runs_of(session, request);
	if (session->background_runs < MAX_BACKGROUND_RUNS)
		return copying_start(&(struct copying){.session = session,
		                                       .request = request,
		                                       .made = on_made,
		                                       .failed = on_failed},
		                     session->worker,
		                     &(struct copy_options){.flags = JOB_BESIDE, .mount = -1});

	char *message =
	    xasprintf("a session may have %d background runs at once", MAX_BACKGROUND_RUNS);
	refuse(request, ERROR_LIMIT, message);
	free(message);
	return NULL;
}

void
background_abort(struct run *run, enum error_code code, const char *message)
{
	if (!run->worker)
		return;
	run_abort(run, code, message);
	worker_kill(run->worker);
}

void
background_abort_all(struct local_session *session, enum error_code code, const char *message)
{
	struct run *run;

	RUNS_FOREACH (run, session)
		if (run->is_background && !run->process)
			background_abort(run, code, message);
}
