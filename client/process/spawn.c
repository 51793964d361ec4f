/* cellar shell and cellar spawn: start a process in a session's sandbox. */
#include <stdio.h>
#include <string.h>

#include "client/commands.h"
#include "client/commands/outcome.h"
#include "client/console.h"
#include "client/environment.h"
#include "client/feeder.h"
#include "client/process/follow.h"
#include "client/process/terminal.h"
#include "client/report.h"
#include "common/alloc.h"
#include "common/random.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

/* As a shell gives it. */
#define STATUS_NO_COMMAND 127

/* Start-up files replace a PS1 from the environment. This sets it after them, and only once. */
#define SET_PROMPT "[[ -v cellar_prompt ]] || cellar_prompt= PS1='(%s) \\w\\$ '"

bool
check_spawn(const struct options *options, char *const *operands, struct buf *why)
{
	size_t count = 0;

	if (!utf8_is_valid(options->flags[FLAG_CWD] ?: ""))
		return fail(why, "--cwd is not UTF-8, which the protocol needs");
	for (char *const *word = operands + 1; *word; word++, count++)
		if (!utf8_is_valid(*word))
			return fail(why, "\"%s\" is not UTF-8, which the protocol needs", *word);
	return count <= options->after_dashes ||
	       fail(why, "put -- before the command, so that its flags are its own");
}

static bool
open_session(struct session *session, const struct options *options, const char *command)
{
	return session_open(
	    session, options,
	    &(struct session_defaults){
	        .skips_open = true, .passes_env = true, .feature = "spawn", .command = command});
}

static void
set_if_given(struct strlist *env, const char *name, const char *value)
{
	if (value && utf8_is_valid(value))
		strlist_set_variable(env, name, value);
}

static void
put_terminal(struct buf *request, const struct session *session, bool is_interactive,
             struct strlist *env)
{
	char *prompt = is_interactive ? xasprintf(SET_PROMPT, session->name) : NULL;

	json_open(request, "pty", '{');
	terminal_put_size(request);
	json_close(request, '}');
	set_if_given(env, "TERM", terminal_is_present() ? terminal_type() : NULL);
	set_if_given(env, "COLORTERM", terminal_is_present() ? getenv("COLORTERM") : NULL);
	set_if_given(env, "PROMPT_COMMAND", prompt);
	free(prompt);
}

static void
hint_at_shell(const struct json *response, const char *program)
{
	if (program && has_error_code(response, ERROR_NOT_FOUND) && strpbrk(program, " =|;&<>"))
		notify("no shell reads the command; for one, give: -- bash -c 'COMMAND'");
}

/* With no words, the process is a shell. */
static struct buf *
begin_spawn(struct session *session, char *const *words, bool has_terminal, bool takes_input)
{
	const struct options *options = session->connection.options;
	struct buf *request = session_begin(session, "spawn");
	struct strlist env = {0};

	json_open(request, "argv", '[');
	if (!words[0])
		json_put_string(request, NULL, "bash");
	for (char *const *word = words; *word; word++)
		json_put_string(request, NULL, *word);
	json_close(request, ']');
	json_put_bool(request, "lossless", true);
	if (session->timeout > 0)
		json_put_seconds(request, "timeout", session->timeout);
	if (has_terminal)
		put_terminal(request, session, !words[0], &env);
	else
		json_put_bool(request, "stdin", takes_input);
	json_put_any_string(request, "cwd", options->flags[FLAG_CWD]);
	/* They come last, and so take the place of the terminal's. */
	if (options->flags[FLAG_ENV])
		for (size_t i = 0; i < session->asked.env.count; i++)
			strlist_set_entry(&env, session->asked.env.items[i]);
	environment_put(request, "env", &env);
	strlist_free(&env);
	return request;
}

static void
show_run(const struct json *response)
{
	report_member(response, "run");
	response_warn(response);
}

int
command_spawn(const struct options *options, char *const *operands)
{
	struct session session;

	if (!open_session(&session, options, "cellar spawn"))
		return STATUS_FAILED;
	begin_spawn(&session, operands + 1, options->flags[FLAG_PTY], options->flags[FLAG_STDIN]);

	struct json *response = connection_ask(&session.connection);
	bool ok = connection_succeeded(&session.connection, response);

	if (ok)
		(options->flags[FLAG_JSON] ? report_json : show_run)(response);
	hint_at_shell(response, operands[1]);
	json_free(response);
	session_leave(&session);
	return ok ? STATUS_OK : STATUS_FAILED;
}

int
command_shell(const struct options *options, char *const *operands)
{
	char digits[sizeof("0123456789ab")], run[sizeof("shell-") + sizeof(digits)];
	struct session session;

	if (!open_session(&session, options, "cellar shell"))
		return STATUS_FAILED;
	random_hex(digits, sizeof(digits));
	snprintf(run, sizeof(run), "shell-%s", digits);

	struct process process = {&session.connection, session.name, run,
	                          .has_terminal = options->flags[FLAG_PTY] || terminal_is_present(),
	                          .takes_input = feeder_source_kind() != SOURCE_NONE};

	json_put_string(
	    begin_spawn(&session, operands + 1, process.has_terminal, process.takes_input), "run",
	    run);
	process.spawn_id = connection_send(&session.connection);

	struct json *response = process_follow(&process);
	int status = outcome_show(options, response);

	if (has_error_code(response, ERROR_NOT_FOUND))
		status = STATUS_NO_COMMAND;
	hint_at_shell(response, operands[1]);
	if (has_error_code(response, ERROR_SHUTTING_DOWN) && !json_get(response, "exit_code"))
		notify("in a durable session the process goes on; return to it with: cellar attach "
		       "%s %s",
		       session.name, run);
	/* An interactive shell's output is that of many commands, and may be hours old. */
	if (operands[1] && has_error_code(response, ERROR_EXIT_STATUS) &&
	    session_learn_unless_busy(&session))
		cell_hint(&session, response);
	json_free(response);
	session_leave(&session);
	return process.has_lost_input ? status ?: STATUS_FAILED : status;
}
