#include "protocol/tools.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/spelling.h"

#define MAX_NAME_BYTES (8 * KIB)
#define MAX_STEM_BYTES 240

#define PARAMETERS(...) ((const struct parameter[]){__VA_ARGS__, {0}})

/* clang-format off */
#define PATH {"path", PARAMETER_NAME, true}
#define ENCODING {"encoding", PARAMETER_ENCODING, false}

const struct tool tools[] = {
	{"read_file", PARAMETERS(PATH, ENCODING, {"offset", PARAMETER_COUNT, false},
				 {"length", PARAMETER_COUNT, false}),
	 TARGET_PATH, .source = "path"},
	{"list_dir", PARAMETERS(PATH),
	 TARGET_PATH, .source = "path"},
	{"write_file", PARAMETERS(PATH, {"content", PARAMETER_TEXT, true}, ENCODING,
				  {"append", PARAMETER_FLAG, false},
				  {"executable", PARAMETER_FLAG, false}),
	 TARGET_PATH, .writes = true, .destination = "path"},
	{"edit_file", PARAMETERS(PATH, {"old", PARAMETER_TEXT, true}, {"new", PARAMETER_TEXT, true}),
	 TARGET_PATH, .writes = true, .destination = "path"},
	{"make_dir", PARAMETERS(PATH),
	 TARGET_PATH, .writes = true, .destination = "path"},
	{"web_download", PARAMETERS({"url", PARAMETER_NAME, true}, PATH),
	 TARGET_URL, .writes = true, .destination = "path"},
	{"save_output", PARAMETERS({"run", PARAMETER_NAME, true}),
	 TARGET_PATH, .writes = true, .derives_path = true},
};
/* clang-format on */

const size_t tool_count = COUNT_OF(tools);

const struct tool *
tool_find(const char *name, struct buf *why)
{
	struct spelling spelling = {.word = name};

	for (size_t i = 0; i < tool_count; i++) {
		if (strcmp(tools[i].name, name) == 0)
			return &tools[i];
		spelling_offer(&spelling, tools[i].name);
	}
	buf_printf(why, "there is no tool \"%.200s\"", name);
	spelling_suggest(&spelling, why);
	return NULL;
}

static bool
check_value(const struct parameter *parameter, const struct json *value, struct buf *why)
{
	const char *name = parameter->name;
	size_t len = json_length(value),
	       most = strcmp(name, "path") == 0 ? PATH_MAX - 1 : MAX_NAME_BYTES;

	switch (parameter->kind) {
	case PARAMETER_TEXT:
		return json_is_text(value) || fail(why, "\"%s\" must be text", name);
	case PARAMETER_NAME:
		return (json_is_text(value) && len > 0 && len <= most &&
		        strlen(json_string(value)) == len) ||
		       fail(why, "\"%s\" must be a string of 1 to %zu bytes without NUL", name,
		            most);
	case PARAMETER_ENCODING:
		return json_equals(value, "utf-8") || json_equals(value, "base64") ||
		       fail(why, "\"%s\" must be \"utf-8\" or \"base64\"", name);
	case PARAMETER_FLAG:
		return json_type(value) == JSON_BOOL ||
		       fail(why, "\"%s\" must be true or false", name);
	case PARAMETER_COUNT:
		return json_integer(value, -1) >= 0 ||
		       fail(why, "\"%s\" must be an integer that is not negative", name);
	}
	return false;
}

bool
tool_check_arguments(const struct tool *tool, const struct json *arguments, struct buf *why)
{
	const struct parameter *parameter;

	if (json_is_given(arguments) && json_type(arguments) != JSON_OBJECT)
		return fail(why, "\"arguments\" must be an object");
	JSON_FOREACH (value, arguments) {
		struct spelling spelling = {.word = json_key(value)};

		for (parameter = tool->parameters;
		     parameter->name && strcmp(parameter->name, spelling.word) != 0; parameter++)
			spelling_offer(&spelling, parameter->name);
		if (!parameter->name) {
			buf_printf(why, "%s has no argument \"%.200s\"", tool->name, spelling.word);
			spelling_suggest(&spelling, why);
			return false;
		}
		if (json_is_given(value) && !check_value(parameter, value, why))
			return false;
	}
	for (parameter = tool->parameters; parameter->name; parameter++)
		if (parameter->required && !json_is_given(json_get(arguments, parameter->name)))
			return fail(why, "%s needs \"%s\"", tool->name, parameter->name);
	return true;
}

/* A run's id is any text, so all but the plainest characters are spelled out. */
static char *
derive_output_path(const char *run)
{
	static const char plain[] =
	    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
	struct buf stem = {0};
	uint32_t hash = 0;

	for (const unsigned char *c = (const unsigned char *)run; *c; c++) {
		buf_printf(&stem, strchr(plain, *c) ? "%c" : "%%%02X", *c);
		hash = hash * 31 + *c;
	}
	char *path = stem.len <= MAX_STEM_BYTES ? xasprintf("outputs/%s.txt", buf_string(&stem))
	                                        : xasprintf("outputs/%.*s~%08x.txt", MAX_STEM_BYTES,
	                                                    buf_string(&stem), hash);
	buf_free(&stem);
	return path;
}

char *
tool_path(const struct tool *tool, const struct json *arguments)
{
	if (tool->derives_path)
		return derive_output_path(json_string(json_get(arguments, "run")));
	return xstrdup(json_string(json_get(arguments, tool->destination ?: tool->source)));
}

mode_t
tool_mode_executable(mode_t mode, bool is_executable)
{
	if (!is_executable)
		return mode & ~(mode_t)(S_IXUSR | S_IXGRP | S_IXOTH);
	return mode & S_IXUSR ? mode : mode | S_IXUSR | (mode & (S_IRGRP | S_IROTH)) >> 2;
}
