#include "protocol/requests.h"

#include <signal.h>
#include <string.h>

#include "common/spelling.h"
#include "common/strlist.h"
#include "protocol/caps.h"
#include "protocol/request_fields.h"
#include "protocol/undo_cell.h"

#define FIELDS(...) .fields = ((const struct request_field[]){__VA_ARGS__, {0}})
#define NO_FIELDS .fields = ((const struct request_field[]){{0}})

/* clang-format off */
#define EPOCH {"epoch", INTEGER, .least = 1, .most = INT64_MAX}
#define SESSION {"session", NAME, .required = true}, EPOCH
#define CODE {"code", TEXT, .required = true}
#define RUN {"run", LABEL, .required = true}
#define SOURCE {"snapshot", .kind = LABEL}, {"checkpoint", .kind = LABEL}
#define ONE_SOURCE .one_of = {"snapshot", "checkpoint"}
#define APPROVAL {"approval", INTEGER, .required = true, .most = INT64_MAX}
#define CURSOR {"cursor", INTEGER, .most = UINT32_MAX}

const struct request_schema request_schemas[] = {
	{"hello", NO_FIELDS},
	{"open", FIELDS(
		{"session", .kind = NAME},
		{"create", .kind = FLAG},
		{"host_functions", .kind = FUNCTIONS},
		{"documents", .kind = DOCUMENTS},
		{"taint", CHOICE, .choices = {"public", "private", "secret"}},
		{"untrusted", .kind = FLAG},
		{"durable", .kind = FLAG},
		{"takeover", .kind = FLAG},
		EPOCH,
		{"kernel", .kind = NAME},
		{"interpreter", .kind = PATH},
		{"python", .kind = PATH},
		{"workspace", .kind = PATH},
		{"cwd", .kind = PATH},
		{"read", .kind = PATHS},
		{"write", .kind = PATHS},
		{"repository", .kind = FLAG},
		{"hide_nested_env", .kind = FLAG},
		{"share", .kind = NAME},
		{"gpu", .kind = FLAG},
		{"trusted", .kind = FLAG},
		{"ipython", .kind = FLAG_OR_AUTO},
		{"env", .kind = ENVIRONMENT},
		{"inherit", .kind = ENVIRONMENT},
		{"timeout", .kind = SECONDS},
		{"idle_timeout", .kind = SECONDS},
		{"max_output", INTEGER, .least = 1, .most = LARGEST_MAX_OUTPUT},
		{"truncate", CHOICE, .choices = {"middle", "end"}},
		{"memory_mb", INTEGER, .least = 1, .most = MAX_MEMORY_MB},
		{"protect", .kind = FLAG},
		{"undo_steps", INTEGER, .most = MAX_UNDO_STEPS},
		{"track_files", .kind = FLAG},
		{"allow_hosts", .kind = TEXTS},
		{"secrets", .kind = ANYTHING},
		{"network", CHOICE, .choices = {"none", "host"}})},
	{"execute", FIELDS(
		SESSION,
		CODE,
		{"timeout", .kind = SECONDS},
		{"stream", .kind = FLAG},
		{"stdin", .kind = FLAG},
		{"pipe", .kind = FLAG},
		{"silent", .kind = FLAG},
		{"protect", .kind = FLAG},
		{"background", .kind = FLAG},
		{"run", .kind = LABEL},
		{"cwd", .kind = PATH},
		{"count", INTEGER, .most = MAX_CELL_COUNT},
		{"notebook", .kind = FLAG},
		{"metadata", .kind = OBJECT},
		{"parent", .kind = PARENT})},
	{"comm", FIELDS(
		SESSION,
		{"action", CHOICE, .required = true, .choices = {"open", "message", "close", "sync"}},
		{"comm_id", .kind = LABEL},
		{"target_name", .kind = LABEL},
		{"data", .kind = OBJECT},
		{"metadata", .kind = OBJECT},
		{"buffers", .kind = TEXTS},
		{"parent", .kind = PARENT},
		{"timeout", .kind = SECONDS})},
	{"listen", FIELDS(SESSION, {"stop", .kind = FLAG})},
	{"interrupt", FIELDS(SESSION, {"kill", .kind = FLAG})},
	{"restart", FIELDS(SESSION)},
	{"close", FIELDS(SESSION, {"keep", .kind = FLAG})},
	{"sessions", NO_FIELDS},
	{"inspect", FIELDS(SESSION)},
	{"complete", FIELDS(SESSION, CODE, CURSOR)},
	{"describe", FIELDS(SESSION, CODE, CURSOR, {"detail", .kind = FLAG})},
	{"is_complete", FIELDS(SESSION, CODE)},
	{"attach", FIELDS(
		SESSION,
		RUN,
		{"from", INTEGER, .most = INT64_MAX},
		{"wait", .kind = SECONDS},
		{"exact", .kind = FLAG})},
	{"cancel", FIELDS(SESSION, RUN)},
	{"runs", FIELDS(SESSION)},
	{"spawn", FIELDS(
		SESSION,
		{"command", .kind = COMMAND},
		{"argv", .kind = WORDS},
		{"cwd", .kind = PATH},
		{"env", .kind = ENVIRONMENT},
		{"stdin", .kind = FLAG},
		{"pty", .kind = TERMINAL},
		{"lossless", .kind = FLAG},
		{"timeout", .kind = SECONDS},
		{"run", .kind = LABEL}), .one_of = {"command", "argv"}, .needs_one = true},
	{"send", FIELDS(
		SESSION,
		RUN,
		{"text", .kind = TEXT},
		{"data", .kind = TEXT},
		{"eof", .kind = FLAG},
		{"drain", .kind = FLAG}), .one_of = {"text", "data"}},
	{"resize", FIELDS(SESSION, RUN, SIZE("rows", .required = true), SIZE("cols", .required = true))},
	{"signal", FIELDS(SESSION, RUN, {"signal", SIGNAL, .required = true})},
	{"forward", FIELDS(
		SESSION,
		{"port", INTEGER, .required = true, .least = 1, .most = UINT16_MAX},
		{"host_port", INTEGER, .most = UINT16_MAX})},
	{"snapshot", FIELDS(SESSION, {"files", .kind = FLAG})},
	{"restore", FIELDS(SESSION, SOURCE, {"overwrite", .kind = FLAG}), ONE_SOURCE, .needs_one = true},
	{"undo", FIELDS(
		SESSION,
		{"steps", INTEGER, .least = 1, .most = MAX_UNDO_STEPS},
		{"files", .kind = FLAG})},
	{"changes", FIELDS(SESSION, {"patch", .kind = FLAG}, {"shared", .kind = FLAG})},
	{"merge", FIELDS(SESSION)},
	{"fork", FIELDS(
		SESSION,
		{"name", .kind = NAME},
		SOURCE,
		{"files", .kind = FLAG},
		{"isolate", .kind = FLAG},
		{"reseed", .kind = FLAG}), ONE_SOURCE},
	{"drop", FIELDS(SESSION, SOURCE), ONE_SOURCE, .needs_one = true},
	{"checkpoint", FIELDS(SESSION, {"parent", .kind = LABEL})},
	{"checkpoints", FIELDS(SESSION)},
	{"history", FIELDS(SESSION, {"from", INTEGER, .most = INT64_MAX})},
	{"tool", FIELDS(
		SESSION,
		{"tool", LABEL, .required = true},
		{"arguments", .kind = ANYTHING},
		{"immediate", .kind = FLAG})},
	{"flow", FIELDS({"prefix", LABEL, .required = true}, {"paused", FLAG, .required = true})},
	{"abandon", FIELDS({"request", LABEL, .required = true})},
	{"decisions", FIELDS(SESSION, {"approved", .kind = TEXTS})},
	{"approvals", NO_FIELDS},
	{"approve", FIELDS(APPROVAL)},
	{"deny", FIELDS(APPROVAL)},
	{"status", NO_FIELDS},
	{"reload", NO_FIELDS},
	{"shutdown", NO_FIELDS},
	{"input_response", FIELDS(
		{"call", INTEGER, .required = true, .most = INT64_MAX},
		{"text", .kind = TEXT}), .is_answer = true},
	{"host_response", FIELDS(
		{"call", INTEGER, .required = true, .most = INT64_MAX},
		{"result", .kind = ANYTHING},
		{"error", .kind = TEXT}), .is_answer = true},
	{0},
};
/* clang-format on */

const struct request_schema *
request_schema_find(const char *name)
{
	for (const struct request_schema *schema = request_schemas; schema->name; schema++)
		if (strcmp(schema->name, name) == 0)
			return schema;
	return NULL;
}

bool
is_valid_name(const char *name)
{
	size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	                          "0123456789_.-");

	return len > 0 && len <= MAX_NAME_LENGTH && !name[len] && name[0] != '.' && name[0] != '-';
}

int
signal_named(const char *name)
{
	for (int number = 1; starts_with(name, "SIG") && number < NSIG; number++)
		if (sigabbrev_np(number) && strcmp(name + strlen("SIG"), sigabbrev_np(number)) == 0)
			return number;
	return 0;
}

enum error_code
request_identify(const struct json *frame, const struct request_schema **schema, struct buf *why)
{
	const struct json *name = json_get(frame, "type");
	struct spelling spelling = {.word = json_string(name)};

	if (!spelling.word) {
		buf_add_string(why, json_type(frame) == JSON_OBJECT
		                        ? "a request needs a \"type\", which is a string"
		                        : "a request must be a JSON object");
		return ERROR_BAD_REQUEST;
	}
	if (request_is_c_string(name) && (*schema = request_schema_find(spelling.word)))
		return ERROR_NONE;
	for (const struct request_schema *known = request_schemas; known->name; known++)
		spelling_offer(&spelling, known->name);
	buf_printf(why, "unknown request type \"%.200s\"", spelling.word);
	spelling_suggest(&spelling, why);
	return ERROR_UNKNOWN_TYPE;
}

static bool
refuse_field(const struct request_schema *schema, const char *key, struct buf *why)
{
	struct spelling spelling = {.word = key};

	for (const struct request_field *field = schema->fields; field->name; field++)
		spelling_offer(&spelling, field->name);
	buf_printf(why, "%s has no field \"%.200s\"", schema->name, key);
	spelling_suggest(&spelling, why);
	return false;
}

static bool
check_one_of(const struct json *frame, const struct request_schema *schema, struct buf *why)
{
	const char *const *names = schema->one_of;
	int given =
	    json_is_given(json_get(frame, names[0])) + json_is_given(json_get(frame, names[1]));

	if (given > 1)
		return fail(why, "%s takes \"%s\" or \"%s\", not both", schema->name, names[0],
		            names[1]);
	return given == 1 || !schema->needs_one ||
	       fail(why, "%s needs \"%s\" or \"%s\"", schema->name, names[0], names[1]);
}

bool
request_check(const struct json *frame, const struct request_schema *schema, struct buf *why)
{
	const struct request_field *field;

	JSON_FOREACH (value, frame) {
		const char *key = json_key(value);

		if (strcmp(key, "type") == 0 || strcmp(key, "id") == 0)
			continue;
		for (field = schema->fields; field->name; field++)
			if (strcmp(field->name, key) == 0)
				break;
		if (!field->name)
			return refuse_field(schema, key, why);
		if (json_is_given(value) && !request_field_check(field, value, why))
			return false;
	}
	for (field = schema->fields; field->name; field++)
		if (field->required && !json_is_given(json_get(frame, field->name)))
			return fail(why, "%s needs \"%s\"", schema->name, field->name);
	return !schema->one_of[0] || check_one_of(frame, schema, why);
}
