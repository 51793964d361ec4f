#include "supervisor/local/process_start.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/kernel/spawned.h"
#include "supervisor/local/copying.h"
#include "supervisor/local/process.h"
#include "supervisor/local/remount.h"
#include "supervisor/local/runs.h"
#include "supervisor/plan/process_environment.h"

/* For a sandbox whose keeper is behind, or is just ending. */
#define RETRY_SECONDS 0.01
#define MAX_ATTEMPTS 1000

/* The queues fail a waiting request without knowing of its process. */
static void
on_answered(void *context)
{
	struct process_run *process = context;

	if (process->request)
		process_refuse(process, ERROR_ABORTED, "the process was not started");
}

static void
refuse(struct process_run *process, enum error_code code, const char *message)
{
	struct request *request = process->request;

	process->request = NULL;
	request_fail(request, code, "%s", message);
	process_refuse(process, code, message);
}

void
process_start_receive(struct local_session *session, struct request *request)
{
	if (request->pending_error) {
		request_fail(request, request->pending_error, "%s", request->pending_message);
		return;
	}
	if (!runs_admit(session, request))
		return;

	struct process_run *process = process_new(session, runs_of(session, request), request);

	process->request = request;
	request->answered = on_answered;
	request->context = process;
	if (processes_count(session, true) <= MAX_PROCESSES) {
		immediate_receive(session, request);
		return;
	}

	char *message = xasprintf(
	    "a session may have %d processes from `spawn` at once, counting "
	    "those that have left others running; `runs` lists them, and `cancel` ends one",
	    MAX_PROCESSES);

	refuse(process, ERROR_LIMIT, message);
	free(message);
}

static void
try_again(struct process_run *process)
{
	immediate_retry(process->session, &process->task, process->request);
}

static void
give_up(struct process_run *process, enum error_code code, const char *message)
{
	immediate_end_task(process->session, &process->task);
	refuse(process, code, message);
}

static void
abort_start(struct task *task, enum error_code code, const char *message)
{
	struct process_run *process = CONTAINER_OF(task, struct process_run, task);

	if (process->remount)
		remount_cancel(process->remount);
	if (process->starting)
		copying_discard(process->session, process->starting);
	deadline_stop(&process->retry);
	refuse(process, code, message);
}

static void
on_remounted(void *context, enum error_code code, const char *message)
{
	struct process_run *process = context;

	process->remount = NULL;
	if (code)
		give_up(process, code, message);
	else
		try_again(process);
}

static void
on_span_begun(struct span *span)
{
	try_again(CONTAINER_OF(span, struct run, span)->process);
}

static void
on_retry(struct deadline *deadline)
{
	deadline_stop(deadline);
	try_again(CONTAINER_OF(deadline, struct process_run, retry));
}

static void
on_ready(void *owner)
{
	struct process_run *process = owner;
	struct local_session *session = process->session;
	struct worker *worker = process->starting;

	process->starting = NULL;
	if (session->worker && worker_is_ready(session->worker))
		worker_watch_survivors(session->worker);
	process_begin(process, worker);
	immediate_end_task(session, &process->task);
}

static void
on_failed(void *owner, const struct worker_end *end)
{
	struct process_run *process = owner;

	process->starting = NULL;
	if (end->unexplained && ++process->attempts < MAX_ATTEMPTS)
		deadline_set(&process->retry, RETRY_SECONDS);
	else if (end->unexplained)
		give_up(process, ERROR_LIMIT,
		        "the sandbox does not start the process; restart the session");
	else
		give_up(process, end->code == ERROR_NO_KERNEL ? ERROR_LIMIT : end->code,
		        end->cause);
}

static void
read_program(const struct process_run *process, struct setup *program)
{
	const struct local_session *session = process->session;
	const struct session_options *options = &session->base.options;
	const struct request *request = process->request;

	if (request_string(request, "command")) {
		strlist_add(&program->argv, "bash");
		strlist_add(&program->argv, "-c");
		strlist_add(&program->argv, "--");
		strlist_add(&program->argv, request_string(request, "command"));
	}
	JSON_FOREACH (word, request_field(request, "argv"))
		strlist_add(&program->argv, json_string(word));
	process_environment(session->plan, &options->launch, options->template_key.interpreter,
	                    process->rows, &options->env, &program->env);
	JSON_FOREACH (value, request_field(request, "env"))
		strlist_set_variable(&program->env, json_key(value), json_string(value));
	program->process = (struct process_setup){process->run->sent, process->rows, process->cols};
}

static void
start_worker(struct process_run *process)
{
	static const struct worker_events events = {
	    .ready = on_ready, .output = process_take_output, .ended = on_failed};
	struct local_session *session = process->session;
	const struct launch *launch = &session->base.options.launch;
	char *workspace = launch_path(launch, FOLDER_WORKSPACE);
	const char *base = launch->cwd ?: workspace,
	           *named = request_string(process->request, "cwd");
	char *cwd = named ? path_absolute(base, named) : xstrdup(base);
	struct spawned_options options = {.launch = launch,
	                                  .cwd = cwd,
	                                  .plan = session->plan,
	                                  .kernel = session->worker,
	                                  .limits = &session->limits};

	read_program(process, &options.program);
	process->starting = spawned_start(&options, &events, process);
	setup_free(&options.program);
	free(cwd);
	free(workspace);
}

struct task *
process_start_task(struct local_session *session, struct request *request)
{
	struct run *run = request->run;
	struct process_run *process = run->process;

	process->task.abort = abort_start;
	deadline_init(&process->retry, on_retry);
	if (session->base.options.tracks_files && !request->was_tracked) {
		request->was_tracked = true;
		run->span.listener = request;
		span_begin(&run->span, session, false, on_span_begun);
	} else if (process->remounted_for != worker_pid(session->worker) &&
	           remount_is_needed(session)) {
		process->remounted_for = worker_pid(session->worker);
		process->remount = remount_begin(session, on_remounted, process);
	} else {
		start_worker(process);
	}
	return &process->task;
}
