#include "client/options.h"

#include <string.h>

#include "client/publish.h"
#include "common/utf8.h"
#include "protocol/caps.h"
#include "protocol/requests.h"
#include "protocol/undo_cell.h"

#define VALID_NAME .is_valid = is_valid_name, .valid_values = NAME_RULE

bool
options_is_glob(const char *variable)
{
	return strcspn(variable, "*?[") < strcspn(variable, "=");
}

static bool
is_valid_variable(const char *variable)
{
	return variable[0] != '=' && !(options_is_glob(variable) && strchr(variable, '='));
}

/* clang-format off */
static const struct flag_rule rules[FLAGS] = {
	[FLAG_SOCKET] = {"--socket", 0, VALUE_TEXT, "PATH",
	    .help = "use the supervisor that listens there"},
	[FLAG_HOME] = {"--home", 0, VALUE_TEXT, "DIR",
	    .help = "use the supervisor whose home that is"},
	[FLAG_SESSION] = {"--session", 's', VALUE_TEXT, "NAME",
	    .help = "use a named session, which outlasts us", VALID_NAME},
	[FLAG_KERNEL] = {"--kernel", 'k', VALUE_TEXT, "KERNEL",
	    .help = "the kernel of a new session", VALID_NAME},
	[FLAG_PYTHON] = {"--python", 0, VALUE_TEXT, "PATH",
	    .help = "the interpreter, or a virtual environment"},
	[FLAG_WORKSPACE] = {"--workspace", 0, VALUE_TEXT, "DIR",
	    .help = "where cells work (the current folder)"},
	[FLAG_READ] = {"--read", 0, VALUE_TEXT, "PATH",
	    .help = "let cells read that file or folder too", .is_repeatable = true},
	[FLAG_WRITE] = {"--write", 0, VALUE_TEXT, "PATH",
	    .help = "let cells change that file or folder too", .is_repeatable = true},
	[FLAG_ENV] = {"--env", 0, VALUE_TEXT, "NAME[=VALUE]",
	    .help = "set a variable, or pass on yours", .is_repeatable = true,
	    .is_valid = is_valid_variable, .valid_values = "NAME=VALUE, a name or a glob"},
	[FLAG_NETWORK] = {"--network", 0, VALUE_CHOICE, "none|host",
	    .help = "the network that cells may use"},
	[FLAG_ALLOW_HOST] = {"--allow-host", 0, VALUE_TEXT, "HOST[:PORT]",
	    .help = "let cells reach it; or pypi, npm, crates, cran, github", .is_repeatable = true,
	    .is_valid = utf8_is_valid, .valid_values = "a host's name or address"},
	[FLAG_SECRET] = {"--secret", 0, VALUE_TEXT, "NAME@HOST",
	    .help = "let cells use your variable there, unseen", .is_repeatable = true},
	[FLAG_PUBLISH] = {"--publish", 0, VALUE_TEXT, "[HOST_PORT:]PORT",
	    .help = "reach the session's port from here", .is_repeatable = true,
	    .is_valid = publish_is_valid, .valid_values = MAPPING_RULE},
	[FLAG_GPU] = {"--gpu", 0, VALUE_NONE, .help = "let cells use the GPUs"},
	[FLAG_DOCUMENTS] = {"--documents", 0, VALUE_TEXT, "GLOB",
	    .help = "show cells the documents that match"},
	[FLAG_SANDBOX] = {"--sandbox", 0, VALUE_CHOICE, "auto|strict|off",
	    .help = "how cells are confined"},
	[FLAG_TRUSTED] = {"--trusted", 0, VALUE_NONE,
	    .help = "for your own code: no sandbox, all variables"},
	[FLAG_IPYTHON] = {"--ipython", 0, VALUE_NONE,
	    .help = "run cells in the interpreter's own IPython"},
	[FLAG_NO_IPYTHON] = {"--no-ipython", 0, VALUE_NONE,
	    .help = "run cells in the built-in shell"},
	[FLAG_TIMEOUT] = {"--timeout", 0, VALUE_SECONDS, "SECONDS",
	    .help = "for each cell; 0 for none", .most = MAX_SECONDS},
	[FLAG_DURABLE] = {"--durable", 0, VALUE_NONE,
	    .help = "have the session outlast its supervisor"},
	[FLAG_MAX_OUTPUT] = {"--max-output", 0, VALUE_INTEGER, "CHARS",
	    .help = "the text in a tool's result (30000)", .least = 1, .most = DEFAULT_MAX_OUTPUT},
	[FLAG_PROTECT] = {"--protect", 0, VALUE_NONE, .help = "survive its crash, and allow undo"},
	[FLAG_NO_PROTECT] = {"--no-protect", 0, VALUE_NONE, .help = "make no copy before a cell"},
	[FLAG_UNDO_STEPS] = {"--undo-steps", 0, VALUE_INTEGER, "COUNT",
	    .help = "protect cells; undo so many (8)", .most = MAX_UNDO_STEPS},
	[FLAG_TRACK_FILES] = {"--track-files", 0, VALUE_NONE,
	    .help = "note what cells do to files, for diff and undo"},
	[FLAG_NO_TRACK_FILES] = {"--no-track-files", 0, VALUE_NONE,
	    .help = "do not, though mcp does by default"},
	[FLAG_BACKGROUND] = {"--background", 0, VALUE_NONE,
	    .help = "start it, and print the run's id"},
	[FLAG_PTY] = {"--pty", 0, VALUE_NONE, .help = "give the process a terminal"},
	[FLAG_STDIN] = {"--stdin", 0, VALUE_NONE, .help = "keep its input open, for attach"},
	[FLAG_JSON] = {"--json", 0, VALUE_NONE, .help = "print the supervisor's response"},
	[FLAG_TEXT] = {"--text", 0, VALUE_NONE,
	    .help = "print one plain text, for a model or a log"},
	[FLAG_OUTPUT] = {"--output", 'o', VALUE_TEXT, "FILE", .help = "write the notebook there"},
	[FLAG_ALLOW_ERRORS] = {"--allow-errors", 0, VALUE_NONE,
	    .help = "go on after a cell raises"},
	RUN_FLAG_RULES,
	[FLAG_URI] = {"--uri", 0, VALUE_TEXT, "URI",
	    .help = "a document's URI, or the start of a folder's"},
	[FLAG_TITLE] = {"--title", 0, VALUE_TEXT, "TITLE",
	    .help = "a document's title (its first heading)"},
	[FLAG_KEEP] = {"--keep", 0, VALUE_NONE, .help = "checkpoint it, so that it can be resumed"},
	[FLAG_FILES] = {"--files", 0, VALUE_NONE, .help = "include the files, and not only memory"},
	[FLAG_FROM] = {"--from", 0, VALUE_TEXT, "ID", .help = "fork that snapshot or checkpoint"},
	[FLAG_ISOLATE] = {"--isolate", 0, VALUE_NONE,
	    .help = "give the fork its own files, ports and processes"},
	[FLAG_NAME_ONLY] = {"--name-only", 0, VALUE_NONE, .help = "list the files, with no patch"},
	[FLAG_OVERWRITE] = {"--overwrite", 0, VALUE_NONE,
	    .help = "let it replace files in your folder"},
	[FLAG_IMMEDIATE] = {"--immediate", 0, VALUE_NONE, .help = "do not wait for a running cell"},
	[FLAG_HELP] = {"--help", 'h', VALUE_NONE, .help = "show help, for a command or for all"},
	[FLAG_VERSION] = {"--version", 0, VALUE_NONE, .help = "show the version"},
};
/* clang-format on */

static const struct flag_table table = {rules, FLAGS, run_flag_advice};

bool
options_parse(int argc, char *const *argv, struct options *options, struct buf *why)
{
	*options = (struct options){0};
	return flags_parse(&table, argc, argv,
	                   &(struct flag_results){options->flags, options->repeated,
	                                          &options->operands, &options->after_dashes},
	                   why);
}

void
options_free(struct options *options)
{
	strlist_free(&options->operands);
	for (size_t i = 0; i < FLAGS; i++)
		strlist_free(&options->repeated[i]);
}

bool
options_check(const struct options *options, flag_set allowed, const char *command, struct buf *why)
{
	for (size_t i = 0; i < FLAGS; i++)
		if (options->flags[i] && !(allowed & FLAG_BIT(i)))
			return fail(why, "%s does not take %s", command, rules[i].name);
	return true;
}

void
options_add_words(const struct options *options, flag_set set, struct strlist *argv)
{
	for (size_t i = 0; i < FLAGS; i++) {
		const struct strlist *repeated = &options->repeated[i];

		if (!options->flags[i] || !(set & FLAG_BIT(i)))
			continue;
		for (size_t n = 0; n < MAX(repeated->count, 1); n++) {
			strlist_add(argv, rules[i].name);
			if (rules[i].value != VALUE_NONE)
				strlist_add(argv, repeated->count ? repeated->items[n]
				                                  : options->flags[i]);
		}
	}
}

const char *
options_name(enum flag flag)
{
	return rules[flag].name;
}

void
options_describe(flag_set set, struct buf *out)
{
	flags_describe(&table, set, out);
}
