#include "protocol/tools.h"
#include "common/path.h"
#include "common/strlist.h"
#include "protocol/secrets.h"
#include "tests/unit/unit.h"

static bool
requires_name(const struct tool *tool, const char *name)
{
	for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
		if (strcmp(parameter->name, name) == 0)
			return parameter->required && parameter->kind == PARAMETER_NAME;
	return false;
}

TEST(every_tool_declares_the_file_that_it_touches)
{
	ck_assert_uint_ge(tool_count, 6);
	for (const struct tool *tool = tools; tool < tools + tool_count; tool++) {
		ck_assert_int_eq(!!tool->destination + tool->derives_path, tool->writes);
		ck_assert_int_eq(!!tool->source, !tool->writes);
		ck_assert(tool->derives_path ||
		          requires_name(tool, tool->destination ?: tool->source));
		ck_assert_int_eq(tool->target == TARGET_URL, requires_name(tool, "url"));
	}
}

TEST(a_derived_path_stays_in_outputs_whatever_the_run)
{
	char *long_run = xasprintf("%0256d", 0);
	const char *runs[] = {"../../x", "/etc/passwd", "..", "a.env", ".ssh/id", "\\\"", long_run};
	struct buf why = {0};

	memset(long_run, '/', 256);
	for (size_t i = 0; i < COUNT_OF(runs); i++) {
		char *text = xasprintf("{\"run\":\"%s\"}", runs[i]);
		struct json *arguments =
		    json_parse(text, strlen(text), &(struct json_rules){0}, &why);
		char *path = tool_path(tool_find("save_output", &why), arguments);
		const char *name = path + strlen("outputs/");

		ck_assert(starts_with(path, "outputs/") && !strpbrk(name, "/\"\\") &&
		          !is_secret_path(path));
		ck_assert_uint_le(strlen(name), 255);
		json_free(arguments);
		free(path);
		free(text);
	}
	free(long_run);
}

TEST(paths_are_normalised)
{
	static const char *const cases[][2] = {
	    {".", ""},          {"a//b/./c/", "a/b/c"}, {"a/..", ""},      {"a/../../b", "../b"},
	    {"../..", "../.."}, {"/..", "/"},           {"/a/../b", "/b"}, {"../a/..", ".."},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *plain = path_normalize(cases[i][0]);

		ck_assert_str_eq(plain, cases[i][1]);
		free(plain);
	}
}
