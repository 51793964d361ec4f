/* cellar run: a notebook or a script, cell by cell. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cell.h"
#include "client/commands.h"
#include "client/connect.h"
#include "client/languages.h"
#include "client/run/literals.h"
#include "client/run/parameters.h"
#include "client/signals.h"
#include "client/source.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/path.h"

struct runner {
	const struct options *options;
	const char *path, *output;
	struct plan plan;
	struct session session;
	struct step *step;
	bool exited; /* a cell has ended the run early, as a success */
};

static bool
is_notebook(const char *path)
{
	const char *extension = strrchr(path, '.');

	return extension && strcasecmp(extension, ".ipynb") == 0;
}

static bool
refuse_extension(const char *path, struct buf *why)
{
	buf_printf(why, "%s is not an .ipynb, ", path);
	for (size_t i = 0; language_at(i); i++)
		buf_printf(why, "%s%s", language_separator(i),
		           language_at(i)->extensions[0] ?: language_at(i)->name);
	return fail(why, " file");
}

bool
check_run(const struct options *options, char *const *operands, struct buf *why)
{
	bool is_script = !is_notebook(operands[0]);

	if (is_script && !language_of_script(operands[0]))
		connect_and_learn_languages(options);
	if (is_script && !language_of_script(operands[0]))
		return refuse_extension(operands[0], why);
	if (is_script && (options->flags[FLAG_OUTPUT] || options->flags[FLAG_PARAMETER]))
		return fail(why, "%s is for a notebook, and %s is a script",
		            options->flags[FLAG_OUTPUT] ? "--output" : "--parameter", operands[0]);
	return parameters_check(&options->repeated[FLAG_PARAMETER], why);
}

static bool
read_plan(struct runner *runner)
{
	struct buf text = {0};
	bool ok = source_read(runner->path, &text);

	if (ok && !is_notebook(runner->path))
		plan_from_script(&runner->plan, text.data, text.len,
		                 language_of_script(runner->path));
	else if (ok)
		ok = plan_from_notebook(&runner->plan, runner->path, buf_string(&text), text.len);
	buf_free(&text);
	if (ok && !runner->plan.kernel) {
		connect_and_learn_languages(runner->options);
		plan_choose_kernel(&runner->plan);
	}
	return ok && (runner->plan.kernel || runner->options->flags[FLAG_KERNEL] ||
	              complain("%s is in %s, for which there is no kernel; name one with --kernel",
	                       runner->path, runner->plan.language));
}

/* Finds an unwritable output before any cell runs. */
static bool
check_output(const char *path)
{
	struct stat status;

	if (!path || strcmp(path, "-") == 0)
		return true;
	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return complain("cannot write %s: it is a directory", path);

	char *absolute = path_absolute(NULL, path), *folder = path_parent(absolute);
	bool ok = access(path, W_OK) == 0 || (errno == ENOENT && access(folder, W_OK) == 0) ||
	          complain("cannot write %s: %m", path);
	free(absolute);
	free(folder);
	return ok;
}

static void
keep_text(void *context, enum std_stream stream, const char *text, size_t len)
{
	outputs_add_text(&((struct runner *)context)->step->outputs, stream, text, len);
}

static void
keep_frame(void *context, const struct json *frame)
{
	struct runner *runner = context;

	outputs_add_frame(&runner->step->outputs, &runner->plan.displays, frame);
}

/* Writes the code that tells a script its own name, as `python FILE` or `bash FILE` would. */
static void
expand_prologue(struct buf *code, const struct language *language, const char *path)
{
	char *absolute = path_absolute(NULL, path);

	for (const char *at = language->script_prologue; *at; at++) {
		const char *value = starts_with(at, "{path}")            ? path
		                    : starts_with(at, "{absolute_path}") ? absolute
		                                                         : NULL;

		if (value) {
			literal_add_path(code, &language->literals, value);
			at += strcspn(at, "}");
		} else {
			buf_add_char(code, *at);
		}
	}
	free(absolute);
}

static bool
run_prologue(struct runner *runner)
{
	const struct language *language =
	    language_named(text_of(runner->session.opened, "language"));
	struct buf code = {0};

	if (!language || !language->script_prologue)
		return true;
	expand_prologue(&code, language, runner->path);

	struct json *response =
	    cell_run(&runner->session,
	             &(struct cell){code.data, code.len, &cell_to_console, .silent = true});
	bool ok = response && connection_succeeded(&runner->session.connection, response);

	json_free(response);
	buf_free(&code);
	return ok;
}

static void
show_progress(const struct runner *runner)
{
	char *text = xasprintf("running cell %td of %zu", runner->step - runner->plan.steps + 1,
	                       runner->plan.count);

	console_progress(text);
	free(text);
}

static void
name_failed_cell(const struct runner *runner, const struct json *response)
{
	const struct step *step = runner->step;
	long long line = json_integer(json_get(response, "error_lineno"), (int64_t)step->line);

	if (step->line)
		complain("%s:%lld: cell %zu failed", runner->path, line, step->number);
	else if (line)
		complain("%s: cell %zu failed, at its line %lld", runner->path, step->number, line);
	else
		complain("%s: cell %zu failed", runner->path, step->number);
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
	const struct plan *plan = &runner->plan;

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
	return (runner->step->may_raise || runner->options->flags[FLAG_ALLOW_ERRORS]) &&
	       json_integer(json_get(response, "generation"), 0) == runner->session.generation &&
	       (runner->plan.notebook || !json_bool(json_get(response, "exited"), false)) &&
	       !has_error_code(response, ERROR_INTERRUPTED) &&
	       !has_error_code(response, ERROR_ABORTED);
}

static bool
run_step(struct runner *runner)
{
	const struct cell_sink into_notebook = {keep_text, keep_frame, runner};
	struct step *step = runner->step;

	show_progress(runner);
	step->execution_count = step - runner->plan.steps + 1;
	struct json *response = cell_run(
	    &runner->session,
	    &(struct cell){step->code.data, step->code.len,
	                   runner->output ? &into_notebook : &cell_to_console, .reads_input = true,
	                   .protection = runner->session.protection, .is_saved = runner->output});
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
		if (!runner->output || !ok)
			cell_show_outcome(response);
	}
	cell_warn(&runner->session, response);
	if (!ok)
		name_failed_cell(runner, response);
	json_free(response);
	return ok;
}

static bool
run_steps(struct runner *runner)
{
	const struct plan *plan = &runner->plan;
	bool ok = plan->notebook || run_prologue(runner);

	for (size_t i = 0; ok && !runner->exited && i < plan->count; i++) {
		runner->step = &plan->steps[i];
		ok = run_step(runner) && !signals_are_ending() && !console_failed();
	}
	console_progress(NULL);
	return ok;
}

static bool
is_same_file(const char *a, const char *b)
{
	struct stat one, other;

	return stat(a, &one) == 0 && stat(b, &other) == 0 && file_is_same(&one, &other);
}

static bool
write_notebook(const struct runner *runner)
{
	struct buf text = {0};

	/* After a success, old outputs would pass for this run's. */
	plan_to_notebook(&runner->plan,
	                 !runner->exited && is_same_file(runner->path, runner->output), &text);

	bool ok = notebook_save(runner->output, &text);
	buf_free(&text);
	return ok;
}

static bool
run_in_session(struct runner *runner)
{
	const struct strlist *parameters = &runner->options->repeated[FLAG_PARAMETER];

	if (parameters->count > 0 &&
	    !parameters_inject(&runner->plan, runner->path, parameters,
	                       text_of(runner->session.opened, "language")))
		return false;

	if (runner->session.protection == PROTECTION_DEFAULT && plan_has_undo(&runner->plan))
		runner->session.protection = PROTECTION_ON;

	bool ok = run_steps(runner);
	/* Write the notebook after a failure too: the cells that ran may have taken hours. */
	return (!runner->output || write_notebook(runner)) && ok;
}

int
command_run(const struct options *options, char *const *operands)
{
	struct runner runner = {options, operands[0], .output = options->flags[FLAG_OUTPUT]};
	bool ok = read_plan(&runner) && check_output(runner.output) &&
	          session_open(&runner.session, options,
	                       &(struct session_defaults){.kernel = runner.plan.kernel,
	                                                  .preferred = runner.plan.last_kernel});

	if (ok) {
		ok = run_in_session(&runner);
		session_leave(&runner.session);
	}
	plan_free(&runner.plan);
	return ok ? STATUS_OK : STATUS_FAILED;
}
