/* cellar run: a notebook or a script, cell by cell. */
#include <string.h>
#include <time.h>

#include "client/cell.h"
#include "client/commands.h"
#include "client/run/inject.h"
#include "client/run/job.h"
#include "client/run/prologue.h"
#include "client/run/saver.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "common/log.h"

struct runner {
	struct job job;
	struct session session;
	struct saver saver; /* if there is an output */
	struct run_record record;
	struct step *step;
	bool has_traceback; /* the step has shown one */
	bool exited;        /* a cell has ended the run early, as a success */
};

static bool
has_flag(const struct runner *runner, enum flag flag)
{
	return runner->job.options.flags[flag];
}

static int64_t
time_of_day(void)
{
	struct timespec now;

	if (clock_gettime(CLOCK_REALTIME, &now) < 0)
		fatal("cannot read the clock: %m");
	return (int64_t)now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
}

/* As in papermill, the log is on standard error, since the notebook may be on standard output. */
static void
log_value(const struct runner *runner, const struct json *text)
{
	if (has_flag(runner, FLAG_LOG_OUTPUT) && json_string(text))
		console_lines(ERR, STYLE_PLAIN, json_string(text), json_length(text));
}

static struct outputs *
outputs_of(struct runner *runner)
{
	return widgets_outputs(&runner->job.plan.widgets, runner->step->execution_count)
	           ?: &runner->step->outputs;
}

static void
keep_text(void *context, enum std_stream stream, const char *text, size_t len)
{
	struct runner *runner = context;

	outputs_add_text(outputs_of(runner), stream, text, len);
	saver_note_output(&runner->saver);
	if (has_flag(runner, FLAG_LOG_OUTPUT))
		console_write(ERR, text, len);
}

static void
keep_frame(void *context, const struct json *frame)
{
	struct runner *runner = context;
	const struct json *type = json_get(frame, "type"), *data = json_get(frame, "data");
	const struct json *help = json_get(json_get(data, "data"), "text/plain");

	runner->has_traceback |= json_equals(type, "traceback");
	if (json_equals(type, "comm")) {
		widgets_take_frame(&runner->job.plan.widgets, frame);
	} else if (!json_equals(type, "payload")) {
		outputs_add_frame(outputs_of(runner), &runner->job.plan.displays, frame,
		                  runner->step->execution_count);
		log_value(runner, json_equals(type, "result") ? json_get(frame, "text")
		                                              : json_get(data, "text/plain"));
	} else if (json_string(help)) {
		/* A saved notebook has no pager. */
		keep_text(runner, ERR, json_string(help), json_length(help));
	}
	saver_note_output(&runner->saver);
}

static double
save_if_due(void *context)
{
	return saver_tick(&((struct runner *)context)->saver);
}

static void
show_progress(const struct runner *runner)
{
	char *text = xasprintf("running cell %td of %zu", runner->step - runner->job.plan.steps + 1,
	                       runner->job.plan.count);

	console_progress(text);
	free(text);
}

static void
name_failed_cell(const struct runner *runner, const struct json *response)
{
	const struct step *step = runner->step;
	const char *path = runner->job.input;
	size_t line = MAX(json_integer(json_get(response, "error_lineno"), 0), 0);

	/* Only a plain script's cells are padded to their place in the file. */
	if (step->line && (step->cell || !line))
		line = step->line + MAX(line, 1) - 1;
	if (step->line)
		complain("%s:%zu: cell %zu failed", path, line, step->number);
	else if (line)
		complain("%s: cell %zu failed, at its line %zu", path, step->number, line);
	else
		complain("%s: cell %zu failed", path, step->number);
}

/* Tells the notebook's reader as well as the user. */
static void
note_in_cell(struct runner *runner, const char *note)
{
	notify("%s", note);
	outputs_add_note(&runner->step->outputs, note);
}

/*
 * As in papermill, an exit in a cell that is tagged to raise is that cell's exception. A kernel
 * that dies with status 0 has not exited cleanly: C and Fortran libraries end that way on errors
 * too.
 */
static bool
exits_cleanly(const struct runner *runner, const struct json *response)
{
	return json_integer(json_get(response, "exit_code"), STATUS_FAILED) == 0 &&
	       json_bool(json_get(response, "exited"), false) && !runner->step->may_raise;
}

static void
note_exit(struct runner *runner, const struct json *response)
{
	const struct plan *plan = &runner->job.plan;

	if (response_error(response))
		notify("%s", text_of(response_error(response), "message"));
	if (!plan->notebook || runner->step == &plan->steps[plan->count - 1])
		return;
	char *note =
	    xasprintf("cell %zu exited, so the cells after it did not run", runner->step->number);

	note_in_cell(runner, note);
	free(note);
}

/* Going on makes no sense once the variables or the session are gone, or a script has exited. */
static bool
is_tolerated(const struct runner *runner, const struct json *response)
{
	return (runner->step->may_raise || has_flag(runner, FLAG_ALLOW_ERRORS)) &&
	       json_integer(json_get(response, "generation"), 0) == runner->session.generation &&
	       (!runner->job.is_script || !json_bool(json_get(response, "exited"), false)) &&
	       !has_error_code(response, ERROR_INTERRUPTED) &&
	       !has_error_code(response, ERROR_ABORTED);
}

static bool
run_step(struct runner *runner)
{
	const struct cell_sink into_notebook = {keep_text, keep_frame, runner, save_if_due};
	struct step *step = runner->step;

	if (!has_flag(runner, FLAG_NO_PROGRESS_BAR))
		show_progress(runner);
	struct json *response =
	    cell_run(&runner->session,
	             &(struct cell){step->code.data, step->code.len,
	                            runner->job.output ? &into_notebook : &cell_to_console,
	                            .reads_input = true, .protection = runner->session.protection,
	                            .is_saved = runner->job.output,
	                            .count = runner->job.plan.notebook ? step->execution_count : 0,
	                            .is_for_notebook = runner->job.output});
	if (!response) {
		outputs_add_unfinished(&step->outputs,
		                       runner->session.connection.lost
		                           ? "the supervisor ended before this cell did"
		                           : "cellar run was stopped before this cell ended");
		return false;
	}
	runner->exited = exits_cleanly(runner, response);
	bool ok = runner->exited || !response_error(response) || is_tolerated(runner, response);

	if (runner->exited) {
		note_exit(runner, response);
	} else {
		outputs_add_outcome(&step->outputs, response, step->execution_count);
		if (!runner->job.output || !ok)
			cell_show_outcome(response);
		else
			log_value(runner, json_get(response_error(response), "traceback")
			                      ?: json_get(response, "result"));
	}
	if (runner->has_traceback && !response_error(response))
		notify("cell %zu has a traceback, which IPython does not count as a failure",
		       step->number);
	runner->has_traceback = false;
	cell_warn(&runner->session, response);
	if (!ok)
		name_failed_cell(runner, response);
	json_free(response);
	return ok;
}

static bool
run_steps(struct runner *runner)
{
	const struct job *job = &runner->job;
	bool ok = !job->is_script ||
	          prologue_run(&runner->session, job->cwd ? job->absolute_input : job->input,
	                       job->arguments);

	if (runner->session.protection == PROTECTION_DEFAULT && plan_has_undo(&job->plan))
		runner->session.protection = PROTECTION_ON;
	runner->record.time.start = time_of_day();
	for (size_t i = 0; ok && !runner->exited && i < job->plan.count; i++) {
		struct step *step = runner->step = &job->plan.steps[i];

		step->time.start = time_of_day();
		step->execution_count = (int64_t)i + 1;
		if (job->output) {
			saver_note_cell(&runner->saver);
			saver_tick(&runner->saver);
		}
		step->failed = !run_step(runner);
		step->time.end = time_of_day();
		ok = !step->failed && !signals_are_ending() && !console_failed();
	}
	runner->record.time.end = time_of_day();
	runner->record.failed = !ok;
	console_progress(NULL);
	return ok;
}

static bool
run_in_session(struct runner *runner)
{
	struct job *job = &runner->job;
	const struct json *opened = runner->session.opened;

	if (job->cwd && !runner->session.asked.cwd)
		return complain("the session %s exists, and keeps its working directory; leave out "
		                "--cwd, or first run: cellar close %s",
		                runner->session.name, runner->session.name);
	if (job->parameters.values && !inject_parameters(&job->plan, job->input, &job->parameters,
	                                                 text_of(opened, "language")))
		return false;
	runner->session.file = strcmp(job->input, "-") == 0 ? NULL : job->absolute_input;
	runner->record =
	    (struct run_record){job->input, job->output, .parameters = job->parameters.values};
	runner->saver.plan = &job->plan;
	runner->saver.record = has_flag(runner, FLAG_NO_TIMINGS) ? NULL : &runner->record;

	bool ok = has_flag(runner, FLAG_PREPARE_ONLY) || run_steps(runner);
	/*
	 * Save after a failure too: the cells that ran may have taken hours. After an exit, old
	 * outputs would pass for this run's.
	 */
	return (!job->output || saver_finish(&runner->saver, !runner->exited)) && ok;
}

static bool
open_session(struct runner *runner)
{
	const struct job *job = &runner->job;
	const char *kernel = job->options.flags[FLAG_KERNEL];

	if (session_open(
	        &runner->session, &job->options,
	        &(struct session_defaults){.kernel = job->plan.kernel,
	                                   .preferred = job->plan.last_kernel,
	                                   .cwd = job->cwd,
	                                   .prefers_ipython = job->plan.notebook &&
	                                                      (job->output || !job->is_script),
	                                   .takes_jupyter_names = true}))
		return true;
	if (kernel && languages_lack_kernel(languages_kernel_for(kernel)))
		notify(
		    "if %s is a Jupyter kernel, give its interpreter with --python, in place of -k",
		    kernel);
	return false;
}

int
command_run(const struct options *options, char *const *operands)
{
	struct runner runner = {0};
	struct job *job = &runner.job;
	bool ok = job_read(job, options, operands) &&
	          (!job->output || saver_init(&runner.saver, job->input, job->output)) &&
	          open_session(&runner);

	if (ok) {
		ok = run_in_session(&runner);
		session_leave(&runner.session);
	}
	saver_free(&runner.saver);
	job_free(job);
	return ok ? STATUS_OK : STATUS_FAILED;
}
