#include "worker/shell/completeness.h"

#include <string.h>

#include "common/macros.h"
#include "worker/shell/bash.h"
#include "worker/shell/children.h"

/* The exit status of the child that parses. Any other, such as a crash, is invalid too. */
enum parse_result {
	PARSE_COMPLETE,
	PARSE_INVALID,
	PARSE_INCOMPLETE = 100,
};

static struct {
	const char *text;
	size_t len, at;
} input;

/*
 * Gives the text, and then the newline of the Enter key. A parser that wants more is inside a
 * command.
 */
static int
next_byte(void)
{
	if (input.at > input.len)
		_exit(PARSE_INCOMPLETE);
	return input.at++ < input.len ? (unsigned char)input.text[input.at - 1] : '\n';
}

static int
put_back(int byte)
{
	input.at--;
	return byte;
}

static enum parse_result
parse(void)
{
	reset_signal_handlers();
	close(STDERR_FILENO);
	/* The text may enable extglob and then use it. */
	extended_glob = 1;
	init_yy_io(next_byte, put_back, INPUT_FROM_STREAM, "", (union input_location){0});
	reset_parser();
	EOF_Reached = 0;
	if (sigsetjmp(top_level, 0) != NOT_JUMPED)
		return PARSE_INVALID;
	while (input.at <= input.len)
		if (parse_command() != 0)
			return PARSE_INVALID;
	return PARSE_COMPLETE;
}

/* In a child, because the parser has no way to stop in the middle. */
const char *
completeness_status(const char *text, size_t len)
{
	if (memchr(text, '\0', len))
		return "invalid";
	input.text = text;
	input.len = len;
	input.at = 0;

	pid_t child = children_fork_untracked();
	if (child == 0)
		_exit(parse());
	/* If the fork fails, running the text will report any error. */
	int result = child < 0 ? PARSE_COMPLETE : children_wait_untracked(child);

	if (result == PARSE_INCOMPLETE)
		return "incomplete";
	return result == PARSE_COMPLETE ? "complete" : "invalid";
}
