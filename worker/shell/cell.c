#include "worker/shell/cell.h"

#include <errno.h>
#include <stdio_ext.h>
#include <string.h>

#include "common/alloc.h"
#include "worker/shell/bash.h"
#include "worker/shell/environment.h"
#include "worker/shell/escapes.h"
#include "worker/shell/reserve.h"
#include "worker/shell/sigint.h"

struct cell {
	COMMAND *command;
	bool is_parsing, has_run;
	int parsed_lines;
};

struct ending {
	enum job_outcome outcome;
	int status;
	unsigned line;
};

static void
put_text(enum record_tag field, const char *text)
{
	jobs_put(field, text, strlen(text));
}

static struct ending
syntax_error(const char *what, unsigned line)
{
	char *message = xasprintf("%s on line %u", what, line);

	put_text(RECORD_ERROR_NAME, "SyntaxError");
	put_text(RECORD_ERROR_MESSAGE, message);
	free(message);
	set_exit_status(EX_BADUSAGE);
	return (struct ending){OUTCOME_RAISED, EX_BADUSAGE, line};
}

static unsigned
count_lines(const char *text, size_t len)
{
	unsigned lines = 1;

	for (size_t at = 0; at + 1 < len; at++)
		lines += text[at] == '\n';
	return lines;
}

static void
drop_command(struct cell *cell)
{
	dispose_command(cell->command);
	cell->command = NULL;
}

/* Returns at the end of the cell, at an interrupt, or with `is_parsing` at a syntax error. */
static void
run_commands(void *data)
{
	struct cell *cell = data;

	while (!EOF_Reached && !sigint_was_sent()) {
		executing = 0;
		indirection_level = 1;
		line_number = cell->parsed_lines;
		unlink_fifo_list();
		dispose_used_env_vars();
		/*
		 * Before the parser runs them, so that a trap's failure is not taken for a syntax
		 * error.
		 */
		run_pending_traps();

		global_command = NULL;
		cell->is_parsing = true;
		if (parse_command() != 0)
			return;
		cell->is_parsing = false;
		cell->parsed_lines = line_number;
		if (!(cell->command = global_command))
			continue;

		global_command = NULL;
		line_number_for_err_trap = line_number;
		current_command_number++;
		executing = cell->has_run = true;
		stdin_redir = 0;
		execute_command(cell->command);
		drop_command(cell);
	}
}

static void
run_trap_of_interrupt(void *unused UNUSED)
{
	interrupt_state = 0;
	set_exit_status(128 + SIGINT);
	run_interrupt_trap(0);
}

/*
 * Output that an interrupted `echo` has buffered, perhaps for a file, would otherwise come out
 * later.
 */
static void
drop_unwritten(void)
{
	__fpurge(stdout);
}

/* BASH_SOURCE follows $0, so that code which asks whether it is being sourced goes on to run. */
static void
pose_as_script(void)
{
	SHELL_VAR *sources = find_global_variable("BASH_SOURCE");

	if (sources && array_p(sources))
		array_insert(array_cell(sources), 0, dollar_vars[0]);
}

static struct ending
evaluate(char *text, size_t len)
{
	struct cell cell = {0};
	enum escape escape;

	pose_as_script();
	with_input_from_string(text, dollar_vars[0]);
	reset_parser();
	EOF_Reached = line_number_for_err_trap = 0;
	do {
		escape = escapes_catch(run_commands, &cell);
		executing = 0;
		drop_command(&cell);
	} while (escape == ESCAPE_COMMAND && !cell.is_parsing);

	int status = last_command_exit_value & 0xff;
	unsigned line = status ? line_number_for_err_trap : 0;

	if (sigint_was_sent()) {
		line = line_number_for_err_trap;
		drop_unwritten();
		escapes_catch(run_trap_of_interrupt, NULL);
		drop_unwritten();
		set_exit_status(128 + SIGINT);
		return (struct ending){OUTCOME_FAILED, 128 + SIGINT, line};
	}
	if (cell.is_parsing)
		return syntax_error("syntax error",
		                    MIN((unsigned)line_number, count_lines(text, len)));
	if (escape == ESCAPE_SHELL)
		return (struct ending){OUTCOME_EXITED, status, line};
	if (cell.has_run && status != 0)
		return (struct ending){OUTCOME_FAILED, status, line};
	return (struct ending){OUTCOME_OK, 0, 0};
}

static struct ending
run_text(const struct job *job)
{
	size_t len = strnlen(job->text, job->len);

	/* Bash would stop reading at a NUL, and run half a command. */
	if (len < job->len)
		return syntax_error("bash cannot read the NUL character",
		                    count_lines(job->text, len + 1));

	char *text = xstrndup(job->text, len);
	sigint_open();
	struct ending ending = evaluate(text, len);
	sigint_close();
	with_input_from_string("", dollar_vars[0]);
	free(text);

	/* After `set -n`, no later cell could run the command that undoes it. */
	if (read_but_dont_execute) {
		read_but_dont_execute = 0;
		set_shellopts();
	}
	reserve_reopen_closed();
	return ending;
}

static struct ending
run_text_in_cwd(const struct job *job)
{
	char *folder = xstrndup(job->cwd, job->cwd_len);
	struct ending ending = {OUTCOME_REFUSED, 1, 0};
	struct saved_folder before;

	if (environment_push_folder(folder, &before)) {
		ending = run_text(job);
		environment_pop_folder(&before);
	} else {
		replace_string(&folder, xasprintf("cannot enter the cwd %s: %m", folder));
		put_text(RECORD_ERROR_MESSAGE, folder);
	}
	free(folder);
	return ending;
}

void
cell_run(const struct job *job)
{
	struct ending ending = job->cwd_len > 0 ? run_text_in_cwd(job) : run_text(job);

	jobs_finish(ending.outcome, ending.status, ending.line);
}
