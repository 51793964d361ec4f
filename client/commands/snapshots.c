/* cellar snapshot, checkpoint, checkpoints, restore, drop, undo and fork. */
#include <stdio.h>
#include <string.h>

#include "client/commands.h"
#include "client/commands/question.h"
#include "client/console.h"
#include "client/reach.h"
#include "client/report.h"
#include "client/response.h"
#include "common/random.h"
#include "protocol/json_write.h"
#include "protocol/undo_cell.h"

#define SUFFIX_DIGITS 8

/* Any but the first may be NULL. */
struct question {
	const char *type;
	const char *id;      /* of a snapshot or a checkpoint */
	const char *name;    /* for a fork */
	const char *flag;    /* a field to set to true */
	const char *printed; /* the member of the response to print */
	unsigned steps;      /* to undo */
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
put_question(struct connection *connection, const char *name, const struct question *question)
{
	const char *kind = question->id ? kind_of(connection, name, question->id) : "";

	if (!kind || (strcmp(kind, "checkpoint") == 0 && strcmp(question->type, "drop") != 0 &&
	              !reach_resumed(connection, name)))
		return false;
	struct buf *request = connection_begin(connection, question->type);

	json_put_string(request, "session", name);
	if (question->id)
		json_put_string(request, kind, question->id);
	if (question->name)
		json_put_string(request, "name", question->name);
	if (question->flag)
		json_put_bool(request, question->flag, true);
	/* An older supervisor refuses the field. */
	if (question->steps > 1)
		json_put_integer(request, "steps", question->steps);
	struct json *response = connection_ask(connection);
	bool ok = connection_succeeded(connection, response);

	if (ok && question->printed)
		report_member(response, question->printed);
	if (ok && strcmp(question->type, "undo") == 0)
		report_undone(response);
	if (strcmp(question->type, "restore") == 0 && has_error_code(response, ERROR_FORBIDDEN))
		notify("hint: give --overwrite, or make a separate session with fork --from");
	response_warn(response);
	json_free(response);
	return ok;
}

static int
ask(const struct options *options, const char *name, struct question question)
{
	struct connection connection;

	if (!reach_existing(&connection, options, name))
		return STATUS_FAILED;
	bool ok = put_question(&connection, name, &question);

	connection_close(&connection);
	return ok ? STATUS_OK : STATUS_FAILED;
}

int
command_snapshot(const struct options *options, char *const *operands)
{
	return ask(options, operands[0],
	           (struct question){"snapshot",
	                             .flag = options->flags[FLAG_FILES] ? "files" : NULL,
	                             .printed = "snapshot"});
}

int
command_checkpoint(const struct options *options, char *const *operands)
{
	return ask(options, operands[0], (struct question){"checkpoint", .printed = "checkpoint"});
}

int
command_checkpoints(const struct options *options, char *const *operands)
{
	struct connection connection;

	if (!reach_existing(&connection, options, operands[0]))
		return STATUS_FAILED;
	json_put_string(connection_begin(&connection, "checkpoints"), "session", operands[0]);
	return question_finish(&connection, options, report_checkpoints);
}

int
command_restore(const struct options *options, char *const *operands)
{
	return ask(options, operands[0],
	           (struct question){"restore", operands[1],
	                             .flag = options->flags[FLAG_OVERWRITE] ? "overwrite" : NULL});
}

int
command_drop(const struct options *options, char *const *operands)
{
	return ask(options, operands[0], (struct question){"drop", .id = operands[1]});
}

/* 0 for a word that is no count. */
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
	return ask(options, operands[0], (struct question){"undo", .steps = steps_in(operands[1])});
}

int
command_fork(const struct options *options, char *const *operands)
{
	char suffix[SUFFIX_DIGITS + 1], made_up[MAX_NAME_LENGTH + 1];

	/* A fork without a name would end with our connection. */
	random_hex(suffix, sizeof(suffix));
	snprintf(made_up, sizeof(made_up), "%.*s-%s", MAX_NAME_LENGTH - SUFFIX_DIGITS - 1,
	         operands[0], suffix);
	return ask(options, operands[0],
	           (struct question){"fork", options->flags[FLAG_FROM], operands[1] ?: made_up,
	                             .printed = "session"});
}
