#include "protocol/requests.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "common/spelling.h"
#include "common/strlist.h"
#include "common/utf8.h"
#include "protocol/caps.h"
#include "protocol/documents.h"
#include "protocol/undo_cell.h"

/* Under Linux's limits on starting a program: 128 KiB for an argument or a variable, 2 MiB in all.
 */
#define MAX_WORD_BYTES (128 * KIB - 1)
#define MAX_ENV_BYTES MIB
#define MAX_ENV_ENTRIES 4096

#define MAX_HOST_FUNCTIONS 1024

enum field_kind {
	TEXT,
	NAME,
	LABEL,
	PATH,
	PATHS,
	CHOICE,
	FLAG,
	FLAG_OR_AUTO,
	SECONDS,
	INTEGER,
	FUNCTIONS,
	DOCUMENTS,
	ANYTHING,
	OBJECT,
	PARENT,
	TEXTS,
	COMMAND,
	WORDS,
	TERMINAL,
	SIGNAL,
	ENVIRONMENT
};

struct request_field {
	const char *name;
	enum field_kind kind;
	bool required;
	int64_t least, most;    /* of an INTEGER */
	const char *choices[4]; /* of a CHOICE */
};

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
#define SIZE(name, ...) {name, INTEGER, .least = 1, .most = MAX_TERMINAL_SIZE, __VA_ARGS__}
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

static bool
is_c_string(const struct json *value)
{
	return json_is_text(value) && strlen(json_string(value)) == json_length(value);
}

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
	if (is_c_string(name) && (*schema = request_schema_find(spelling.word)))
		return ERROR_NONE;
	for (const struct request_schema *known = request_schemas; known->name; known++)
		spelling_offer(&spelling, known->name);
	buf_printf(why, "unknown request type \"%.200s\"", spelling.word);
	spelling_suggest(&spelling, why);
	return ERROR_UNKNOWN_TYPE;
}

static bool
check_environment(const char *field, const struct json *env, struct buf *why)
{
	size_t total = 0, count = 0;

	if (json_type(env) != JSON_OBJECT)
		return fail(why, "\"%s\" must be an object of strings", field);
	JSON_FOREACH (value, env) {
		const char *name = json_key(value);
		size_t name_len = strlen(name), size = name_len + 1 + json_length(value);

		if (name_len == 0 || strchr(name, '=') ||
		    utf8_valid_prefix(name, name_len) < name_len)
			return fail(why, "\"%s\": \"%.200s\" cannot name a variable", field, name);
		if (!is_c_string(value))
			return fail(why, "\"%s\": %.200s must be a string without NUL", field,
			            name);
		if (size > MAX_WORD_BYTES)
			return fail(why, "\"%s\": %.200s is over the limit of %zu bytes", field,
			            name, MAX_WORD_BYTES);
		if ((total += size) > MAX_ENV_BYTES || ++count > MAX_ENV_ENTRIES)
			return fail(why, "\"%s\" is over the limit of %d variables or %zu bytes",
			            field, MAX_ENV_ENTRIES, MAX_ENV_BYTES);
	}
	return true;
}

static bool
check_choice(const struct request_field *field, const struct json *value, struct buf *why)
{
	const char *const *choices = field->choices;
	size_t count = 0;

	for (; count < COUNT_OF(field->choices) && choices[count]; count++)
		if (json_equals(value, choices[count]))
			return true;
	buf_printf(why, "\"%s\" must be ", field->name);
	for (size_t i = 0; i < count; i++)
		buf_printf(why, "%s\"%s\"",
		           i == 0          ? ""
		           : i + 1 < count ? ", "
		                           : " or ",
		           choices[i]);
	return false;
}

static bool
check_texts(const char *name, const struct json *texts, struct buf *why)
{
	bool ok = json_type(texts) == JSON_ARRAY;

	JSON_FOREACH (text, texts)
		ok = ok && json_is_text(text);
	return ok || fail(why, "\"%s\" must be an array of strings", name);
}

/* Frames repeat the parent, so it must be small beside their cap. */
static bool
check_parent(const struct json *parent, struct buf *why)
{
	struct buf text = {0};

	json_put_value(&text, NULL, parent);

	bool ok = json_type(parent) == JSON_OBJECT && text.len <= MAX_PARENT_BYTES;

	buf_free(&text);
	return ok || fail(why, "\"parent\" must be an object of up to %zu bytes", MAX_PARENT_BYTES);
}

/* A cell must be able to call the function by its name, which must not shadow `host`. */
static bool
is_function_name(const char *name)
{
	static const char taken[] = " host HostError tool False None True and as assert async "
	                            "await break class continue def del "
	                            "elif else except finally for from global if import in is "
	                            "lambda nonlocal not or pass raise "
	                            "return try while with yield ";
	char word[MAX_NAME_LENGTH + 3];

	if (!is_valid_name(name) || strpbrk(name, ".-") || isdigit((unsigned char)name[0]) ||
	    strncmp(name, "__", 2) == 0)
		return false;
	snprintf(word, sizeof(word), " %s ", name);
	return !strstr(taken, word);
}

static bool
check_functions(const struct json *names, struct buf *why)
{
	size_t count = 0;

	if (json_type(names) != JSON_ARRAY)
		return fail(why, "\"host_functions\" must be an array of names");
	JSON_FOREACH (name, names) {
		if (!is_c_string(name) || !is_function_name(json_string(name)))
			return fail(why,
			            "\"host_functions\": \"%.200s\" cannot name a function: it "
			            "must be 1 to 64 "
			            "ASCII letters, digits or \"_\", and not a reserved word",
			            json_string(name) ?: "");
		if (++count > MAX_HOST_FUNCTIONS)
			return fail(why, "there may be %d host functions", MAX_HOST_FUNCTIONS);
	}
	return true;
}

static bool
check_paths(const char *name, const struct json *paths, struct buf *why)
{
	bool ok = json_type(paths) == JSON_ARRAY;
	size_t count = 0;

	JSON_FOREACH (path, paths)
		ok = ok && ++count <= MAX_NAMED_PATHS && is_c_string(path) &&
		     json_string(path)[0] == '/' && json_length(path) < PATH_MAX;
	return ok || fail(why, "\"%s\" must be an array of up to %d absolute paths", name,
	                  MAX_NAMED_PATHS);
}

static bool
check_documents(const struct json *documents, struct buf *why)
{
	const struct json *filter = json_get(documents, "filter"),
	                  *source = json_get(documents, "source");

	if (json_type(documents) != JSON_OBJECT)
		return fail(why, "\"documents\" must be an object");
	JSON_FOREACH (member, documents)
		if (member != filter && member != source)
			return fail(why, "\"documents\" has no field \"%.200s\"", json_key(member));
	if (json_is_given(source) &&
	    !check_choice(&(struct request_field){"source", .choices = {"library", "host"}}, source,
	                  why))
		return false;
	if (!json_is_given(filter))
		return true;
	if (json_equals(source, "host"))
		return fail(why, "\"filter\" is for the library; a host filters its own documents");
	return (is_c_string(filter) && json_length(filter) <= MAX_URI_BYTES) ||
	       fail(why, "\"filter\" must be a string of up to %d bytes without NUL",
	            MAX_URI_BYTES);
}

static bool
check_word(const char *name, const struct json *word, struct buf *why)
{
	if (!is_c_string(word))
		return fail(why, "\"%s\" must be text without NUL", name);
	return json_length(word) <= MAX_WORD_BYTES ||
	       fail(
	           why,
	           "\"%s\" is over Linux's limit of %zu bytes for one argument; write it to a file",
	           name, MAX_WORD_BYTES);
}

static bool
check_words(const char *name, const struct json *words, struct buf *why)
{
	if (json_type(words) != JSON_ARRAY || json_length(json_first(words)) == 0)
		return fail(why, "\"%s\" must be an array of a program's name and its arguments",
		            name);
	JSON_FOREACH (word, words)
		if (!check_word(name, word, why))
			return false;
	return true;
}

static bool check_field(const struct request_field *field, const struct json *value,
                        struct buf *why);

static bool
check_terminal(const char *name, const struct json *size, struct buf *why)
{
	static const struct request_field rows = SIZE("rows", .required = false),
	                                  cols = SIZE("cols", .required = false);

	if (json_type(size) != JSON_OBJECT)
		return fail(why, "\"%s\" must be an object, such as {\"rows\": 24, \"cols\": 80}",
		            name);
	JSON_FOREACH (member, size) {
		const struct request_field *field =
		    strcmp(json_key(member), rows.name) == 0 ? &rows : &cols;

		if (strcmp(json_key(member), field->name) != 0)
			return fail(why, "\"%s\" has no field \"%.200s\"", name, json_key(member));
		if (json_is_given(member) && !check_field(field, member, why))
			return false;
	}
	return true;
}

int
signal_named(const char *name)
{
	for (int number = 1; starts_with(name, "SIG") && number < NSIG; number++)
		if (sigabbrev_np(number) && strcmp(name + strlen("SIG"), sigabbrev_np(number)) == 0)
			return number;
	return 0;
}

static bool
check_field(const struct request_field *field, const struct json *value, struct buf *why)
{
	const char *name = field->name;

	switch (field->kind) {
	case TEXT:
		if (!json_string(value))
			return fail(why, "\"%s\" must be a string", name);
		return json_is_text(value) ||
		       fail(why, "\"%s\" holds a lone surrogate, which is not text", name);
	case NAME:
		return (is_c_string(value) && is_valid_name(json_string(value))) ||
		       fail(why, "\"%s\" must be a string of " NAME_RULE, name);
	case LABEL:
		return (is_c_string(value) && json_length(value) > 0 &&
		        json_length(value) <= MAX_ID_BYTES) ||
		       fail(why, "\"%s\" must be a string of 1 to %d bytes without NUL", name,
		            MAX_ID_BYTES);
	case PATH:
		return (is_c_string(value) && json_length(value) > 0 &&
		        json_length(value) < PATH_MAX) ||
		       fail(why, "\"%s\" must be a path: a string of 1 to %d bytes without NUL",
		            name, PATH_MAX - 1);
	case PATHS:
		return check_paths(name, value, why);
	case CHOICE:
		return check_choice(field, value, why);
	case DOCUMENTS:
		return check_documents(value, why);
	case FUNCTIONS:
		return check_functions(value, why);
	case ANYTHING:
		return true;
	case OBJECT:
		return json_written_type(value) == JSON_OBJECT ||
		       fail(why, "\"%s\" must be an object", name);
	case PARENT:
		return check_parent(value, why);
	case TEXTS:
		return check_texts(name, value, why);
	case COMMAND:
		return check_word(name, value, why);
	case WORDS:
		return check_words(name, value, why);
	case TERMINAL:
		return check_terminal(name, value, why);
	case SIGNAL:
		return (is_c_string(value) && signal_named(json_string(value))) ||
		       fail(why,
		            "\"%s\" must be a signal's name, such as \"SIGINT\" or \"SIGTERM\"",
		            name);
	case FLAG_OR_AUTO:
		return json_type(value) == JSON_BOOL || json_equals(value, "auto") ||
		       fail(why, "\"%s\" must be true, false or \"auto\"", name);
	case FLAG:
		return json_type(value) == JSON_BOOL ||
		       fail(why, "\"%s\" must be true or false", name);
	case SECONDS:
		return (json_number(value, -1) >= 0 && json_number(value, -1) <= MAX_SECONDS) ||
		       fail(why, "\"%s\" must be a number of seconds from 0 to %d", name,
		            MAX_SECONDS);
	case INTEGER:
		return (json_integer(value, -1) >= field->least &&
		        json_integer(value, -1) <= field->most) ||
		       fail(why, "\"%s\" must be an integer from %" PRId64 " to %" PRId64, name,
		            field->least, field->most);
	case ENVIRONMENT:
		return check_environment(name, value, why);
	}
	return false;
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
		if (json_is_given(value) && !check_field(field, value, why))
			return false;
	}
	for (field = schema->fields; field->name; field++)
		if (field->required && !json_is_given(json_get(frame, field->name)))
			return fail(why, "%s needs \"%s\"", schema->name, field->name);
	return !schema->one_of[0] || check_one_of(frame, schema, why);
}
