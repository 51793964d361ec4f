/*
 * cellar runs, attach and cancel. None opens the session, since an `open` would wait behind the
 * running cell.
 */
#include <signal.h>

#include "client/commands.h"
#include "client/commands/outcome.h"
#include "client/commands/request.h"
#include "client/connect.h"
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

static int
attach(struct connection *connection, const struct options *options, const char *name,
       const char *run)
{
	signals_catch(SIGINT);
	begin(connection, "attach", name, run);
	struct json *response = cell_attach(connection, outcome_sink(options));
	int status = outcome_show(options, response);

	if (response && !options->flags[FLAG_JSON] && !console_failed())
		response_warn(response);
	if (!response && !connection->lost && !console_failed())
		notify("detached from the run %s, which goes on", run);
	json_free(response);
	return status;
}

static int
attach_to_newest(struct connection *connection, const struct options *options, const char *name)
{
	begin(connection, "runs", name, NULL);
	struct json *response = connection_ask(connection);
	const char *newest = NULL;
	int status = STATUS_FAILED;

	JSON_FOREACH (row, json_get(response, "runs"))
		newest = text_of(row, "run");
	if (newest)
		status = attach(connection, options, name, newest);
	else if (connection_succeeded(connection, response))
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
	int status = operands[1] ? attach(&connection, options, operands[0], operands[1])
	                         : attach_to_newest(&connection, options, operands[0]);

	connection_close(&connection);
	return status;
}
