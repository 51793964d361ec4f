/* cellar exec: one cell. */
#include <string.h>

#include "client/cell.h"
#include "client/commands.h"
#include "client/commands/outcome.h"
#include "client/report.h"
#include "client/signals.h"
#include "client/source.h"
#include "common/random.h"

#define RUN_ID_DIGITS 16

bool
check_exec(const struct options *options, char *const *operands UNUSED, struct buf *why)
{
	if (options->flags[FLAG_BACKGROUND] && !options->flags[FLAG_SESSION])
		return fail(why,
		            "--background needs -s NAME, for a session that outlasts this command");
	if (options->flags[FLAG_BACKGROUND] && options->flags[FLAG_TEXT])
		return fail(why, "--background prints no output; give --text to cellar attach");
	if (options->flags[FLAG_BACKGROUND] && options->flags[FLAG_PROTECT])
		return fail(why, "--background runs in a copy, so there is nothing to --protect");
	return outcome_check_flags(options, why);
}

/*
 * A background run's copy is made between cells, so its response may come late. The response to
 * `runs` comes at once, and shows that the supervisor has the cell and whether another cell is
 * ahead.
 */
static struct json *
await_start(struct session *session, int64_t id, bool *is_queued)
{
	struct connection *connection = &session->connection;

	session_begin(session, "runs");
	int64_t listing_id = connection_send(connection);
	struct json *response = connection_await(connection, id);

	if (json_integer(json_get(response, "id"), id) != listing_id ||
	    (*is_queued = session_is_busy(response)))
		return response;
	json_free(response);
	return connection_await(connection, id);
}

static int
start(struct session *session, const struct options *options, const struct cell *cell)
{
	char run[RUN_ID_DIGITS + 1];
	bool is_queued = false;

	random_hex(run, sizeof(run));
	int64_t id = cell_start(session, cell, run);
	struct json *response = options->flags[FLAG_JSON]
	                            ? connection_await(&session->connection, id)
	                            : await_start(session, id, &is_queued);
	bool ok = connection_succeeded(&session->connection, response);

	if (response && options->flags[FLAG_JSON]) {
		report_json(response);
	} else if (ok) {
		console_lines(OUT, STYLE_PLAIN, run, strlen(run));
		response_warn(response);
	}
	if (is_queued)
		notify("the session is busy, so the run starts after the cells ahead of it");
	json_free(response);
	return ok ? STATUS_OK : STATUS_FAILED;
}

static int
execute(struct session *session, const struct options *options, struct cell *cell)
{
	char run[RUN_ID_DIGITS + 1];
	enum source_kind input = cell->reads_input ? feeder_source_kind() : SOURCE_NONE;
	struct feeder feeder = {0};

	if (input != SOURCE_NONE && input != SOURCE_TERMINAL &&
	    connection_has_feature(&session->connection, "pipe")) {
		random_hex(run, sizeof(run));
		feeder_start(&feeder, &session->connection, session->name, run, false);
		cell->feeder = &feeder;
	}
	struct json *response = cell_run(session, cell);

	cell->feeder = NULL;
	if (refuses_field(response, "\"pipe\"")) {
		json_free(response);
		feeder = (struct feeder){0};
		response = cell_run(session, cell);
	}
	bool had_its_input = feeder_finish(&feeder, response);

	/* The interrupt went to the cell, whose exit code tells the outcome. */
	signals_survive_interrupts();
	int status = outcome_show(options, response);
	if (response && !console_failed() && options->flags[FLAG_JSON])
		cell_hint(session, response);
	else if (response && !console_failed())
		cell_warn(session, response);
	json_free(response);
	return had_its_input ? status : status ?: STATUS_FAILED;
}

int
command_exec(const struct options *options, char *const *operands)
{
	bool from_input = strcmp(operands[0], "-") == 0;
	struct session_defaults defaults = {.skips_open = options->flags[FLAG_BACKGROUND]};
	struct buf code = {0};
	struct session session;
	int status = STATUS_FAILED;

	if (!from_input)
		buf_add_string(&code, operands[0]);
	if ((from_input ? source_read("-", &code) : source_check("CODE", 1, code.data, code.len)) &&
	    session_open(&session, options, &defaults)) {
		struct cell cell = {
		    .code = code.data,
		    .len = code.len,
		    .sink = outcome_sink(options),
		    .reads_input = !from_input,
		    .protection = session.protection,
		};

		status = options->flags[FLAG_BACKGROUND] ? start(&session, options, &cell)
		                                         : execute(&session, options, &cell);
		session_leave(&session);
	}
	buf_free(&code);
	return status;
}
