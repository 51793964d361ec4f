#include "protocol/request_fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/utf8.h"
#include "protocol/caps.h"
#include "protocol/documents.h"
#include "protocol/json_write.h"

/* Under Linux's limits on starting a program: 128 KiB for an argument or a variable, 2 MiB in all.
 */
#define MAX_WORD_BYTES (128 * KIB - 1)
#define MAX_ENV_BYTES MIB
#define MAX_ENV_ENTRIES 4096

#define MAX_HOST_FUNCTIONS 1024

bool
request_is_c_string(const struct json *value)
{
	return json_is_text(value) && strlen(json_string(value)) == json_length(value);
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
		if (!request_is_c_string(value))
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
		if (!request_is_c_string(name) || !is_function_name(json_string(name)))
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
		ok = ok && ++count <= MAX_NAMED_PATHS && request_is_c_string(path) &&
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
	return (request_is_c_string(filter) && json_length(filter) <= MAX_URI_BYTES) ||
	       fail(why, "\"filter\" must be a string of up to %d bytes without NUL",
	            MAX_URI_BYTES);
}

static bool
check_word(const char *name, const struct json *word, struct buf *why)
{
	if (!request_is_c_string(word))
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
		if (json_is_given(member) && !request_field_check(field, member, why))
			return false;
	}
	return true;
}

bool
request_field_check(const struct request_field *field, const struct json *value, struct buf *why)
{
	const char *name = field->name;

	switch (field->kind) {
	case TEXT:
		if (!json_string(value))
			return fail(why, "\"%s\" must be a string", name);
		return json_is_text(value) ||
		       fail(why, "\"%s\" holds a lone surrogate, which is not text", name);
	case NAME:
		return (request_is_c_string(value) && is_valid_name(json_string(value))) ||
		       fail(why, "\"%s\" must be a string of " NAME_RULE, name);
	case LABEL:
		return (request_is_c_string(value) && json_length(value) > 0 &&
		        json_length(value) <= MAX_ID_BYTES) ||
		       fail(why, "\"%s\" must be a string of 1 to %d bytes without NUL", name,
		            MAX_ID_BYTES);
	case PATH:
		return (request_is_c_string(value) && json_length(value) > 0 &&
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
		return (request_is_c_string(value) && signal_named(json_string(value))) ||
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
