#include "client/mcp/tools.h"

#include <string.h>

#include "client/languages.h"
#include "client/mcp/keys.h"
#include "protocol/json_write.h"
#include "protocol/requests.h"
#include "protocol/undo_cell.h"

/* In a description, stands for the display names of the languages. */
#define LANGUAGE_LIST "{languages}"

#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)

enum kind {
	TEXT,
	WORD, /* not empty, and without NUL */
	NAME,
	LANGUAGE,
	FLAG,
	SECONDS,
	COUNT,
	STEPS,
	KEYS
};

struct argument {
	const char *name;
	enum kind kind;
	const char *description;
	bool required;
};

/* clang-format off */
static const struct {
	const char *schema, *rule;
} kinds[] = {
	[TEXT] = {"\"type\":\"string\"", "a string of valid Unicode"},
	[WORD] = {"\"type\":\"string\"", "a string that is not empty, without NUL"},
	[NAME] = {"\"type\":\"string\"", NAME_RULE},
	[LANGUAGE] = {"\"type\":\"string\"", ""}, /* the languages' names are appended to both */
	[FLAG] = {"\"type\":\"boolean\"", "true or false"},
	[SECONDS] = {"\"type\":\"number\",\"minimum\":0",
	             "a number of seconds from 0 to 1000000000"},
	[COUNT] = {"\"type\":\"integer\",\"minimum\":0", "an integer, 0 or more"},
	[STEPS] = {"\"type\":\"integer\",\"minimum\":1,\"maximum\":" TEXT_OF(MAX_UNDO_STEPS),
	           "an integer from 1 to " TEXT_OF(MAX_UNDO_STEPS)},
	[KEYS] = {"\"type\":\"array\",\"items\":{\"type\":\"string\"},\"maxItems\":" TEXT_OF(MAX_KEYS),
	          "an array of at most " TEXT_OF(MAX_KEYS) " names of keys"},
};

#define ARGUMENTS(...) (const struct argument[]){__VA_ARGS__, {0}}
#define NEEDS(name, kind, description) {name, kind, description, .required = true}
#define TAKES(name, kind, description) {name, kind, description, .required = false}

#define SESSION TAKES("session", NAME, "A session's name. Leave it out for the default one.")
#define PATH NEEDS("path", WORD, "Relative to the workspace, or absolute in /tmp or $HOME.")
#define RUN NEEDS("run", WORD, "The id that start or execute gave.")
#define UNTIL TAKES("until", WORD, "Return when the new output has this text, such as a " \
                    "prompt, and not when the process is quiet.")
#define PATIENCE TAKES("timeout", SECONDS, "The most seconds to wait: 10, or with `until` 30. " \
                       "The process goes on afterwards.")

static const struct {
	const char *name, *description;
	const struct argument *arguments;
	bool only_reads;
} tools[MCP_TOOLS] = {
	[MCP_EXECUTE] = {"execute",
	    "Run a cell of " LANGUAGE_LIST " in a persistent notebook session. Variables and files "
	    "last between calls. Gives the output, the value of the last expression, and figures "
	    "as images. Python has top-level await, display() and magics such as %pip. If a cell "
	    "crashes its interpreter, the variables go back to what they were before it.",
	    .arguments = ARGUMENTS(
		NEEDS("code", TEXT, "The cell's source."),
		TAKES("language", LANGUAGE, "By default that of the session."),
		TAKES("session", NAME, "Any name, for a separate set of variables. By default each "
		      "language has one session, named after it."),
		TAKES("timeout", SECONDS, "Interrupt it after this many seconds; 0 for never."),
		TAKES("background", FLAG, "Give a run id at once, for wait and cancel. The cell "
		      "runs in a copy of the session: it shares the files, and the variables that "
		      "it sets are not kept."))},
	[MCP_START] = {"start",
	    "Start a shell command as a process beside the cells: a server, a long job, or a program "
	    "that asks for input, such as a debugger, a REPL or an editor. Returns when it has ended "
	    "or is quiet, with its output so far and its run id, for send, wait and cancel.",
	    .arguments = ARGUMENTS(
		NEEDS("command", WORD, "Run by bash -c. It does not get a bash cell's variables."),
		TAKES("pty", FLAG, "Give it a terminal, as any interactive program needs. A "
		      "full-screen program's screen is shown as text."),
		TAKES("cwd", WORD, "The folder to start in; by default the workspace."),
		UNTIL, PATIENCE, SESSION)},
	[MCP_SEND] = {"send",
	    "Give input to a process that start began: first `text`, then `keys`. Returns when the "
	    "process has ended or is quiet, with the output that is new.",
	    .arguments = ARGUMENTS(
		NEEDS("run", WORD, "The id that start gave."),
		TAKES("text", TEXT, "Typed as it is. End it with a newline to press Enter."),
		TAKES("keys", KEYS, "Pressed in order: " KEY_NAMES ". Ctrl-C interrupts and Ctrl-D "
		      "ends the input, also without a terminal."),
		UNTIL, PATIENCE)},
	[MCP_WAIT] = {"wait",
	    "Wait for a process or a background cell, and say if it is still running. For a process, "
	    "it gives the output that is new, and returns at the end or at a pause after some "
	    "output. For a cell, it returns at the end; with a cursor it gives only the output that "
	    "is new, which is the way to follow a cell; without one, all its output so far.",
	    ARGUMENTS(RUN, TAKES("timeout", SECONDS, "The most seconds to wait; 30 by default."),
	              TAKES("cursor", WORD, "\"start\" the first time, and then the cursor that "
	                    "the last wait for this run ended with."),
	              UNTIL),
	    .only_reads = true},
	[MCP_CANCEL] = {"cancel", "End a process or a background cell, and all that it started.",
	    .arguments = ARGUMENTS(RUN)},
	[MCP_RESTART] = {"restart",
	    "Give a session a fresh interpreter. Its variables and background cells end; its files "
	    "stay, and so do the processes of start.",
	    .arguments = ARGUMENTS(SESSION)},
	[MCP_UNDO] = {"undo",
	    "Take a session's variables back to before its last cell, and say which that was. "
	    "Files stay changed unless `files` is true. It takes back cells only, and never a "
	    "write_file or edit_file call. Name the session that ran the cell: that of a bash cell "
	    "is \"bash\". By default the last 8 cells are kept, or fewer if they replaced large data.",
	    .arguments = ARGUMENTS(SESSION,
	                           TAKES("steps", STEPS, "How many cells; 1 by default."),
	                           TAKES("files", FLAG, "Also take back what those cells did to the "
	                                 "workspace's files. A file that has changed again since is "
	                                 "left, and named. Without `session`, this is for the "
	                                 "session that ran the last cell."))},
	[MCP_DIFF] = {"diff",
	    "Show all that cells, write_file and edit_file have changed in the workspace, as one "
	    "patch. It needs no git.",
	    ARGUMENTS(TAKES("session", NAME, "Only this session's changes. Leave it out for all."),
	              TAKES("offset", COUNT, "The character to start at, in a long patch.")),
	    .only_reads = true},
	[MCP_READ_FILE] = {"read_file",
	    "Read a text file, a piece at a time if it is long, or look at a PNG, JPEG, GIF or "
	    "WebP image.",
	    ARGUMENTS(PATH, TAKES("offset", COUNT, "The byte to start at."),
	              TAKES("length", COUNT, "The most bytes to read."), SESSION),
	    .only_reads = true},
	[MCP_WRITE_FILE] = {"write_file", "Create or replace a text file.",
	    .arguments = ARGUMENTS(PATH, NEEDS("content", TEXT, "The text to write."),
	                           TAKES("append", FLAG, "Add to the end of the file."), SESSION)},
	[MCP_EDIT_FILE] = {"edit_file", "Replace one piece of text in a file.",
	    .arguments = ARGUMENTS(PATH, NEEDS("old", TEXT, "Text that occurs exactly once."),
	                           NEEDS("new", TEXT, "What takes its place."), SESSION)},
	[MCP_LIST_DIR] = {"list_dir", "List a folder, with the sizes of its files.",
	    ARGUMENTS(TAKES("path", WORD, "Relative to the workspace, which is the default."),
	              SESSION),
	    .only_reads = true},
};
/* clang-format on */

const char *
mcp_tool_name(enum mcp_tool tool)
{
	return tools[tool].name;
}

bool
mcp_tool_find(const struct json *name, enum mcp_tool *tool)
{
	for (*tool = 0; *tool < MCP_TOOLS; ++*tool)
		if (json_equals(name, tools[*tool].name))
			return true;
	return false;
}

static bool
is_word(const struct json *value)
{
	return json_is_text(value) && json_length(value) > 0 &&
	       strlen(json_string(value)) == json_length(value);
}

static bool
is_list_of_keys(const struct json *value)
{
	size_t count = 0;

	JSON_FOREACH (key, value)
		if (!is_word(key) || ++count > MAX_KEYS)
			return false;
	return json_type(value) == JSON_ARRAY;
}

static bool
is_of_kind(const struct json *value, enum kind kind)
{
	switch (kind) {
	case TEXT:
		return json_is_text(value);
	case WORD:
		return is_word(value);
	case NAME:
		return is_word(value) && is_valid_name(json_string(value));
	case LANGUAGE:
		return is_word(value) && language_named(json_string(value));
	case FLAG:
		return json_type(value) == JSON_BOOL;
	case SECONDS:
		return json_number(value, -1) >= 0 && json_number(value, -1) <= MAX_SECONDS;
	case COUNT:
		return json_is_integer(value) && json_integer(value, -1) >= 0;
	case STEPS:
		return json_is_integer(value) && json_integer(value, 0) >= 1 &&
		       json_integer(value, 0) <= MAX_UNDO_STEPS;
	case KEYS:
		return is_list_of_keys(value);
	}
	return false;
}

static bool
check_known(enum mcp_tool tool, const char *name, struct buf *why)
{
	const struct argument *first = tools[tool].arguments;

	for (const struct argument *argument = first; argument->name; argument++)
		if (strcmp(argument->name, name) == 0)
			return true;
	buf_printf(why, "%s has no argument \"%.200s\"; it takes", tools[tool].name, name);
	for (const struct argument *argument = first; argument->name; argument++)
		buf_printf(why, "%s %s", argument == first ? "" : ",", argument->name);
	return false;
}

static bool
refuse_value(const struct argument *argument, struct buf *why)
{
	buf_printf(why, "\"%s\" must be %s", argument->name, kinds[argument->kind].rule);
	for (size_t i = 0; argument->kind == LANGUAGE && language_at(i); i++)
		buf_printf(why, "%s\"%s\"", language_separator(i), language_at(i)->name);
	return false;
}

bool
mcp_tool_check(enum mcp_tool tool, const struct json *arguments, struct buf *why)
{
	if (json_is_given(arguments) && json_type(arguments) != JSON_OBJECT)
		return fail(why, "the arguments must be an object");
	JSON_FOREACH (member, arguments)
		if (!check_known(tool, json_key(member), why))
			return false;
	for (const struct argument *argument = tools[tool].arguments; argument->name; argument++) {
		const struct json *value = json_get(arguments, argument->name);

		if (!json_is_given(value) && argument->required)
			return fail(why, "%s needs \"%s\"", tools[tool].name, argument->name);
		if (json_is_given(value) && !is_of_kind(value, argument->kind))
			return refuse_value(argument, why);
	}
	return true;
}

static void
put_language_names(struct buf *out)
{
	json_open(out, "enum", '[');
	for (size_t i = 0; language_at(i); i++)
		json_put_string(out, NULL, language_at(i)->name);
	json_close(out, ']');
}

static void
put_description(struct buf *out, const char *description, const char *ending)
{
	const char *list = strstr(description, LANGUAGE_LIST);
	struct buf text = {0};

	if (list) {
		buf_add(&text, description, list - description);
		for (size_t i = 0; language_at(i); i++)
			buf_printf(&text, "%s%s", language_separator(i),
			           language_at(i)->display_name);
		description = list + strlen(LANGUAGE_LIST);
	}
	buf_add_string(&text, description);
	if (ending)
		buf_printf(&text, " %s", ending);
	json_put_text(out, "description", text.data, text.len);
	buf_free(&text);
}

static void
put_schema(struct buf *out, const struct argument *arguments)
{
	json_open(out, "inputSchema", '{');
	json_put_string(out, "type", "object");
	json_open(out, "properties", '{');
	for (const struct argument *argument = arguments; argument->name; argument++) {
		json_open(out, argument->name, '{');
		buf_add_string(out, kinds[argument->kind].schema);
		if (argument->kind == LANGUAGE)
			put_language_names(out);
		json_put_string(out, "description", argument->description);
		json_close(out, '}');
	}
	json_close(out, '}');
	json_open(out, "required", '[');
	for (const struct argument *argument = arguments; argument->name; argument++)
		if (argument->required)
			json_put_string(out, NULL, argument->name);
	json_close(out, ']');
	json_put_bool(out, "additionalProperties", false);
	json_close(out, '}');
}

void
mcp_tools_put(struct buf *out, const char *ending)
{
	json_open(out, "tools", '[');
	for (size_t i = 0; i < MCP_TOOLS; i++) {
		json_open(out, NULL, '{');
		json_put_string(out, "name", tools[i].name);
		put_description(out, tools[i].description,
		                i == MCP_EXECUTE || i == MCP_START ? ending : NULL);
		put_schema(out, tools[i].arguments);
		json_open(out, "annotations", '{');
		json_put_bool(out, "readOnlyHint", tools[i].only_reads);
		json_close(out, '}');
		json_close(out, '}');
	}
	json_close(out, ']');
}
