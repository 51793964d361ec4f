/*
 * cellar runs, attach, cancel and signal. None opens the session, since an `open` would wait behind
 * the running cell.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "client/commands.h"
#include "client/commands/outcome.h"
#include "client/commands/request.h"
#include "client/connect.h"
#include "client/process/follow.h"
#include "client/report.h"
#include "client/signals.h"
#include "protocol/json_write.h"

static void
begin(struct connection *connection, const char *type, const char *name, const char *run)
{
	struct buf *request = connection_begin(connection, type);

	json_put_string(request, "session", name);
	if (run)
		json_put_string(request, "run", run);
}

int
command_runs(const struct options *options, char *const *operands)
{
	struct connection connection;

	if (!connect_for_existing(&connection, options, operands[0]))
		return STATUS_FAILED;
	begin(&connection, "runs", operands[0], NULL);
	return request_finish(&connection, options, report_runs);
}

int
command_cancel(const struct options *options, char *const *operands)
{
	struct connection connection;

	if (!connect_for_existing(&connection, options, operands[0]))
		return STATUS_FAILED;
	begin(&connection, "cancel", operands[0], operands[1]);
	return request_finish(&connection, options, NULL);
}

/* The signal with that number, or with that name in any form; or 0. */
static int
find_signal(const char *word)
{
	char *end;
	long given = strtol(word, &end, 10);

	if (strncasecmp(word, "SIG", strlen("SIG")) == 0)
		word += strlen("SIG");
	for (int number = 1; number < NSIG; number++)
		if (sigabbrev_np(number) &&
		    (*end ? strcasecmp(word, sigabbrev_np(number)) == 0 : given == number))
			return number;
	return 0;
}

bool
check_signal(const struct options *options UNUSED, char *const *operands, struct buf *why)
{
	return find_signal(operands[2]) ||
	       fail(why, "\"%s\" is no signal; give one such as TERM, SIGINT or 9", operands[2]);
}

int
command_signal(const struct options *options, char *const *operands)
{
	struct connection connection;

	if (!connect_for_existing(&connection, options, operands[0]))
		return STATUS_FAILED;
	if (!open_request_needs(&connection, "signal", "cellar signal")) {
		connection_close(&connection);
		return STATUS_FAILED;
	}
	begin(&connection, "signal", operands[0], operands[1]);
	process_put_signal(&connection.out, find_signal(operands[2]));
	return request_finish(&connection, options, NULL);
}

/* `row` is the run's row in the response to `runs`, or NULL. */
static int
attach(struct connection *connection, const struct options *options, const char *name,
       const char *run, const struct json *row)
{
	struct process process = {connection,
	                          name,
	                          run,
	                          .has_terminal = json_is_given(json_get(row, "pty")),
	                          .takes_input = json_bool(json_get(row, "stdin"), false),
	                          .has_ended = !json_equals(json_get(row, "state"), "running"),
	                          .is_quiet = !outcome_sink(options)};
	bool is_process = json_is_given(json_get(row, "command"));
	struct json *response;

	if (is_process) {
		response = process_follow(&process);
	} else {
		signals_catch(SIGINT);
		begin(connection, "attach", name, run);
		response = cell_attach(connection, outcome_sink(options));
	}
	int status = outcome_show(options, response);

	if (response && !options->flags[FLAG_JSON] && !console_failed() &&
	    (!is_process || process.is_quiet))
		response_warn(response);
	if (!response && !connection->lost && !console_failed()) {
		notify("detached from the run %s, which goes on", run);
		status = STATUS_OK;
	}
	json_free(response);
	return process.has_lost_input ? status ?: STATUS_FAILED : status;
}

/* A NULL `run` is the newest. */
static int
find_and_attach(struct connection *connection, const struct options *options, const char *name,
                const char *run)
{
	begin(connection, "runs", name, NULL);
	struct json *response = connection_ask(connection);
	const struct json *found = NULL;
	int status = STATUS_FAILED;

	JSON_FOREACH (row, json_get(response, "runs"))
		if (!run || json_equals(json_get(row, "run"), run))
			found = row;

	bool ok = connection_succeeded(connection, response);

	if (ok && (run || found))
		status = attach(connection, options, name, run ?: text_of(found, "run"), found);
	else if (ok)
		complain("the session %s has no runs", name);
	json_free(response);
	return status;
}

bool
check_attach(const struct options *options, char *const *operands UNUSED, struct buf *why)
{
	return outcome_check_flags(options, why);
}

int
command_attach(const struct options *options, char *const *operands)
{
	struct connection connection;

	if (!connect_for_existing(&connection, options, operands[0]))
		return STATUS_FAILED;
	int status = find_and_attach(&connection, options, operands[0], operands[1]);

	connection_close(&connection);
	return status;
}
