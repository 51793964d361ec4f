/* The shell guard, which is a pure function: nothing here is ever given to a shell. */
#include "supervisor/guard/guard.h"

#include <stdio.h>

#include "tests/fuzz/support/fuzz.h"

/* The line that a refusal names, or 0 if there is none. */
static size_t
refused_line(const char *code, size_t len)
{
	struct buf reason = {0};
	size_t line = 0, lines = 1;

	for (size_t i = 0; i < len; i++)
		lines += code[i] == '\n';
	if (guard_finds_catastrophe(code, len, &reason))
		REQUIRE(sscanf(buf_string(&reason), "line %zu:", &line) == 1 && line > 0);
	REQUIRE(line <= lines && (line > 0 || reason.len == 0));
	buf_free(&reason);
	return line;
}

static size_t
refused_line_within(const char *before, const char *data, size_t len, const char *after)
{
	struct buf code = {0};

	buf_add_string(&code, before);
	buf_add(&code, data, len);
	buf_add_string(&code, after);

	size_t line = refused_line(code.data, code.len);

	buf_free(&code);
	return line;
}

void
fuzz(const char *data, size_t len)
{
	size_t line = refused_line(data, len);
	struct buf quoted = {0};

	if (line == 0)
		REQUIRE(refused_line_within("# it's a comment\n", data, len, "") == 0);
	REQUIRE(refused_line_within("rm -rf /\n", data, len, "") == 1);

	/* What is quoted is data, and hides nothing after it. */
	for (size_t i = 0; i < len; i++)
		if (data[i] == '\'')
			buf_add_string(&quoted, "'\\''");
		else
			buf_add_char(&quoted, data[i]);
	REQUIRE(refused_line_within("true '", quoted.data, quoted.len, "'") == 0);
	REQUIRE(refused_line_within("true '", quoted.data, quoted.len, "'; rm -rf /") > 0);
	buf_free(&quoted);
}
