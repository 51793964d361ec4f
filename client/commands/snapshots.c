/* cellar snapshot, checkpoint, checkpoints, restore, drop, undo and fork. */
#include <stdio.h>
#include <string.h>

#include "client/commands.h"
#include "client/commands/request.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/open_request.h"
#include "client/report.h"
#include "client/response.h"
#include "common/random.h"
#include "protocol/json_write.h"
#include "protocol/undo_cell.h"

#define SUFFIX_DIGITS 8

/* A request about a session. Every member but `type` may be NULL or 0. */
struct query {
	const char *type;
	const char *id;      /* of a snapshot or a checkpoint */
	const char *name;    /* for a fork */
	const char *flag;    /* a field to set to true */
	const char *printed; /* the member of the response to print */
	unsigned steps;      /* to undo */
	const char *feature; /* that the supervisor must have for the flag */
	const char *option;  /* the flag, as the user gave it */
};

/* The field that an id goes in. Ids are random, so none is of both kinds. NULL after a failure. */
static const char *
kind_of(struct connection *connection, const char *name, const char *id)
{
	json_put_string(connection_begin(connection, "checkpoints"), "session", name);
	struct json *response = connection_ask(connection);
	const char *kind = "snapshot";

	JSON_FOREACH (row, json_get(response, "checkpoints"))
		if (json_equals(json_get(row, "checkpoint"), id))
			kind = "checkpoint";
	if (!has_error_code(response, ERROR_UNSUPPORTED) &&
	    !connection_succeeded(connection, response))
		kind = NULL;
	json_free(response);
	return kind;
}

static bool
send_query(struct connection *connection, const char *name, const struct query *query)
{
	const char *kind = query->id ? kind_of(connection, name, query->id) : "";

	if (!kind || (strcmp(kind, "checkpoint") == 0 && strcmp(query->type, "drop") != 0 &&
	              !connect_resume_session(connection, name)))
		return false;
	struct buf *request = connection_begin(connection, query->type);

	json_put_string(request, "session", name);
	if (query->id)
		json_put_string(request, kind, query->id);
	if (query->name)
		json_put_string(request, "name", query->name);
	if (query->flag)
		json_put_bool(request, query->flag, true);
	/* An older supervisor refuses the field. */
	if (query->steps > 1)
		json_put_integer(request, "steps", query->steps);
	struct json *response = connection_ask(connection);
	bool ok = connection_succeeded(connection, response);

	if (ok && query->printed)
		report_member(response, query->printed);
	if (ok && strcmp(query->type, "undo") == 0)
		report_undone(response);
	if (strcmp(query->type, "restore") == 0 && has_error_code(response, ERROR_FORBIDDEN))
		notify("hint: give --overwrite, or make a separate session with fork --from");
	response_warn(response);
	json_free(response);
	return ok;
}

static int
ask(const struct options *options, const char *name, struct query query)
{
	struct connection connection;

	if (!connect_for_existing(&connection, options, name))
		return STATUS_FAILED;
	bool ok = (!query.flag || !query.feature ||
	           open_request_needs(&connection, query.feature, query.option)) &&
	          send_query(&connection, name, &query);

	connection_close(&connection);
	return ok ? STATUS_OK : STATUS_FAILED;
}

int
command_snapshot(const struct options *options, char *const *operands)
{
	return ask(options, operands[0],
	           (struct query){"snapshot", .flag = options->flags[FLAG_FILES] ? "files" : NULL,
	                          .printed = "snapshot"});
}

int
command_checkpoint(const struct options *options, char *const *operands)
{
	return ask(options, operands[0], (struct query){"checkpoint", .printed = "checkpoint"});
}

int
command_checkpoints(const struct options *options, char *const *operands)
{
	struct connection connection;

	if (!connect_for_existing(&connection, options, operands[0]))
		return STATUS_FAILED;
	json_put_string(connection_begin(&connection, "checkpoints"), "session", operands[0]);
	return request_finish(&connection, options, report_checkpoints);
}

int
command_restore(const struct options *options, char *const *operands)
{
	return ask(options, operands[0],
	           (struct query){"restore", operands[1],
	                          .flag = options->flags[FLAG_OVERWRITE] ? "overwrite" : NULL});
}

int
command_drop(const struct options *options, char *const *operands)
{
	return ask(options, operands[0], (struct query){"drop", .id = operands[1]});
}

/* Returns 0 for a word that is not a count. */
static unsigned
steps_in(const char *word)
{
	unsigned steps = 1;

	return !word || undo_count_parse(word, strlen(word), &steps) ? steps : 0;
}

bool
check_undo(const struct options *options UNUSED, char *const *operands, struct buf *why)
{
	return steps_in(operands[1]) > 0 ||
	       fail(why, "COUNT is a number from 1 to %d, not \"%s\"", MAX_UNDO_STEPS, operands[1]);
}

int
command_undo(const struct options *options, char *const *operands)
{
	return ask(options, operands[0],
	           (struct query){"undo", .flag = options->flags[FLAG_FILES] ? "files" : NULL,
	                          .steps = steps_in(operands[1]), .feature = "undo_files",
	                          .option = options_name(FLAG_FILES)});
}

int
command_fork(const struct options *options, char *const *operands)
{
	char suffix[SUFFIX_DIGITS + 1], made_up[MAX_NAME_LENGTH + 1];

	/* An unnamed fork would end with this connection. */
	random_hex(suffix, sizeof(suffix));
	snprintf(made_up, sizeof(made_up), "%.*s-%s", MAX_NAME_LENGTH - SUFFIX_DIGITS - 1,
	         operands[0], suffix);
	return ask(options, operands[0],
	           (struct query){"fork", options->flags[FLAG_FROM], operands[1] ?: made_up,
	                          .flag = options->flags[FLAG_ISOLATE] ? "isolate" : NULL,
	                          .printed = "session", .feature = "isolate",
	                          .option = options_name(FLAG_ISOLATE)});
}
