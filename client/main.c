/* The cellar command: finds the command that was asked for, checks its usage, and runs it. */
#include <ctype.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "client/commands.h"
#include "client/console.h"
#include "client/remedy.h"
#include "client/secrets.h"
#include "client/signals.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/spelling.h"

#define ANY_NUMBER SIZE_MAX

#define COMMON_FLAGS                                                                               \
	(FLAG_BIT(FLAG_SOCKET) | FLAG_BIT(FLAG_HOME) | FLAG_BIT(FLAG_HELP) | FLAG_BIT(FLAG_VERSION))
#define SESSION_FLAGS                                                                              \
	(FLAG_BIT(FLAG_SESSION) | FLAG_BIT(FLAG_KERNEL) | FLAG_BIT(FLAG_PYTHON) |                  \
	 FLAG_BIT(FLAG_WORKSPACE) | FLAG_BIT(FLAG_NETWORK) | FLAG_BIT(FLAG_SANDBOX) |              \
	 FLAG_BIT(FLAG_DOCUMENTS) | FLAG_BIT(FLAG_TIMEOUT) | FLAG_BIT(FLAG_DURABLE) |              \
	 FLAG_BIT(FLAG_NO_PROTECT) | FLAG_BIT(FLAG_UNDO_STEPS) | FLAG_BIT(FLAG_READ) |             \
	 FLAG_BIT(FLAG_WRITE) | FLAG_BIT(FLAG_ENV) | FLAG_BIT(FLAG_GPU) | FLAG_BIT(FLAG_TRUSTED) | \
	 FLAG_BIT(FLAG_IPYTHON) | FLAG_BIT(FLAG_NO_IPYTHON) | FLAG_BIT(FLAG_TRACK_FILES) |         \
	 FLAG_BIT(FLAG_ALLOW_HOST) | FLAG_BIT(FLAG_SECRET) | FLAG_BIT(FLAG_PUBLISH))
#define UNNAMED_FLAGS (SESSION_FLAGS & ~(FLAG_BIT(FLAG_SESSION) | FLAG_BIT(FLAG_DURABLE)))
#define PROCESS_FLAGS (SESSION_FLAGS | FLAG_BIT(FLAG_PTY) | FLAG_BIT(FLAG_CWD))
#define FORMAT_FLAGS (FLAG_BIT(FLAG_JSON) | FLAG_BIT(FLAG_TEXT))
#define ON_SESSION(more, count, checker)                                                           \
	.takes_name = true, .operands = "NAME" more, 1 + (count), checker
#define ON_SESSIONS .takes_name = true, .operands = "NAME...", ANY_NUMBER, check_session_names

/* clang-format off */
static const struct command {
	const char *name;
	const char *summary;
	int (*run)(const struct options *, char *const *operands);
	bool takes_name; /* the first operand is a session, which -s may give instead */
	flag_set flags;
	const char *operands; /* required, unless in brackets */
	size_t most_operands;
	bool (*check)(const struct options *, char *const *operands, struct buf *why);
} commands[] = {
	{"repl", "start an interactive session (the default)", command_repl,
	 .flags = SESSION_FLAGS},
	{"exec", "run one cell; - reads it from standard input", command_exec,
	 .flags = SESSION_FLAGS | FORMAT_FLAGS | FLAG_BIT(FLAG_PROTECT) | FLAG_BIT(FLAG_BACKGROUND),
	 "CODE|-", 1, check_exec},
	{"run", "run a notebook or a script, cell by cell", command_run,
	 .flags = SESSION_FLAGS | FLAG_BIT(FLAG_OUTPUT) | FLAG_BIT(FLAG_ALLOW_ERRORS) |
	          FLAG_BIT(FLAG_PROTECT) | RUN_FLAG_SET, "FILE [OUTPUT]", ANY_NUMBER, check_run},
	{"shell", "open a terminal in a session's sandbox, or run a command", command_shell,
	 .takes_name = true, .flags = PROCESS_FLAGS,
	 "NAME [-- COMMAND...]", ANY_NUMBER, check_spawn},
	{"spawn", "start a process there, and print the run's id", command_spawn,
	 .takes_name = true,
	 .flags = PROCESS_FLAGS | FLAG_BIT(FLAG_STDIN) | FLAG_BIT(FLAG_JSON),
	 "NAME -- COMMAND...", ANY_NUMBER, check_spawn},
	{"mcp", "serve a model's host, by the Model Context Protocol", command_mcp,
	 .flags = UNNAMED_FLAGS | FLAG_BIT(FLAG_MAX_OUTPUT) | FLAG_BIT(FLAG_NO_TRACK_FILES)},
	{"jupyter", "register the Jupyter kernels, or be one", command_jupyter,
	 .flags = UNNAMED_FLAGS, "install|kernel", ANY_NUMBER,
	 check_jupyter},
	{"ls", "list the sessions", command_ls,
	 .flags = FLAG_BIT(FLAG_JSON)},
	{"interrupt", "interrupt a session's running cell", command_interrupt,
	 ON_SESSIONS},
	{"restart", "give a session a fresh kernel", command_restart,
	 ON_SESSIONS},
	{"close", "end a session", command_close,
	 .flags = FLAG_BIT(FLAG_KEEP), ON_SESSIONS},
	{"runs", "list a session's runs and processes", command_runs,
	 .flags = FLAG_BIT(FLAG_JSON), ON_SESSION("", 0, NULL)},
	{"attach", "replay a run and follow it (the newest)", command_attach,
	 .flags = FORMAT_FLAGS, ON_SESSION(" [RUN]", 1, check_attach)},
	{"cancel", "end a run and all that it started", command_cancel,
	 ON_SESSION(" RUN", 1, NULL)},
	{"signal", "send a signal to a process", command_signal,
	 ON_SESSION(" RUN SIGNAL", 2, check_signal)},
	{"forward", "reach a session's port from here, and print the URL", command_forward,
	 ON_SESSION(" [HOST_PORT:]PORT", 1, check_forward)},
	{"snapshot", "keep a copy of a session's memory", command_snapshot,
	 .flags = FLAG_BIT(FLAG_FILES), ON_SESSION("", 0, NULL)},
	{"checkpoint", "store a session's files and history", command_checkpoint,
	 ON_SESSION("", 0, NULL)},
	{"checkpoints", "list a session's checkpoints", command_checkpoints,
	 .flags = FLAG_BIT(FLAG_JSON), ON_SESSION("", 0, NULL)},
	{"restore", "go back to a snapshot or a checkpoint", command_restore,
	 .flags = FLAG_BIT(FLAG_OVERWRITE), ON_SESSION(" ID", 1, NULL)},
	{"drop", "free a snapshot, or the newest checkpoint", command_drop,
	 ON_SESSION(" ID", 1, NULL)},
	{"undo", "go back to before the last protected cell", command_undo,
	 .flags = FLAG_BIT(FLAG_FILES), ON_SESSION(" [COUNT]", 1, check_undo)},
	{"fork", "copy a session into a new one", command_fork,
	 .flags = FLAG_BIT(FLAG_FROM) | FLAG_BIT(FLAG_ISOLATE),
	 ON_SESSION(" [NEW]", 1, check_session_names)},
	{"diff", "print what a session has done to files, as a patch", command_diff,
	 .flags = FLAG_BIT(FLAG_NAME_ONLY) | FLAG_BIT(FLAG_JSON), ON_SESSION("", 0, NULL)},
	{"merge", "write an isolated fork's changes to its parent", command_merge,
	 .flags = FLAG_BIT(FLAG_JSON), ON_SESSION("", 0, NULL)},
	{"export", "write a session's history as a notebook", command_export,
	 .flags = FLAG_BIT(FLAG_OUTPUT), ON_SESSION("", 0, NULL)},
	{"socket", "start the supervisor if need be, and print its socket", command_socket,
	 .flags = FLAG_BIT(FLAG_SANDBOX)},
	{"explain", "say whether the sandbox made a cell fail", .run = command_explain},
	{"docs", "add documents to the library, list or remove them", command_docs,
	 .flags = FLAG_BIT(FLAG_URI) | FLAG_BIT(FLAG_TITLE) | FLAG_BIT(FLAG_JSON),
	 "add|ls|rm [...]", ANY_NUMBER, check_docs},
	{"put", "copy a file or a folder into a session", command_put,
	 .flags = FLAG_BIT(FLAG_IMMEDIATE), ON_SESSION(" FILE [PATH]", 2, check_put)},
	{"get", "copy one out of it", command_get,
	 .flags = FLAG_BIT(FLAG_IMMEDIATE), ON_SESSION(" PATH [FILE]", 2, NULL)},
	{"approvals", "list the calls that wait for approval", command_approvals,
	 .flags = FLAG_BIT(FLAG_JSON)},
	{"approve", "let a call go ahead", command_approve,
	 .operands = "NUMBER...", ANY_NUMBER, check_approval_numbers},
	{"deny", "refuse it", command_deny,
	 .operands = "NUMBER...", ANY_NUMBER, check_approval_numbers},
	{"status", "describe the running supervisor", command_status,
	 .flags = FLAG_BIT(FLAG_JSON)},
	{"reload", "make it read its configuration again", .run = command_reload},
	{"shutdown", "stop it, and end its sessions", .run = command_shutdown},
	{"audit", "check the log of tool calls, or print it", command_audit,
	 .operands = "verify|show", 1, check_audit},
	{"doctor", "check this machine, and say what to fix", command_doctor,
	 .flags = FLAG_BIT(FLAG_PYTHON) | FLAG_BIT(FLAG_SANDBOX)},
};
/* clang-format on */

static const struct command *
find_command(const char *name, struct buf *why)
{
	struct spelling spelling = {.word = name};

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcmp(commands[i].name, name) == 0)
			return &commands[i];
		spelling_offer(&spelling, commands[i].name);
	}
	if (why->len == 0) {
		buf_printf(why, "unknown command \"%s\"", name);
		if (strpbrk(name, "./"))
			buf_add_string(why, " (to run a file: cellar run FILE)");
		else
			spelling_suggest(&spelling, why);
	}
	return NULL;
}

static flag_set
flags_of(const struct command *command)
{
	return COMMON_FLAGS | command->flags | (command->takes_name ? FLAG_BIT(FLAG_SESSION) : 0);
}

/* Brackets around the start of a word, as in [HOST_PORT:]PORT, leave the word required. */
static bool
is_optional(const char *word)
{
	return word[0] == '[' && !isalpha((unsigned char)word[strcspn(word, "]") + 1]);
}

static size_t
least_operands(const struct command *command)
{
	size_t count = 0;

	for (const char *word = command->operands; word && !is_optional(word + 1);
	     word = strchr(word + 1, ' '))
		count += !starts_with(word, " -- ");
	return count;
}

static bool
has_value(const struct options *options, enum flag flag, const char *value)
{
	return options->flags[flag] && strcmp(options->flags[flag], value) == 0;
}

static bool
check_proxy_flags(const struct options *options, struct buf *why)
{
	enum flag flag = options->flags[FLAG_SECRET] ? FLAG_SECRET : FLAG_ALLOW_HOST;

	if (!options->flags[flag])
		return true;
	if (options->flags[FLAG_TRUSTED] || has_value(options, FLAG_NETWORK, "host"))
		return fail(why, "%s contradicts %s, with which cells reach every host directly",
		            options_name(flag),
		            options->flags[FLAG_TRUSTED] ? "--trusted" : "--network host");
	return secrets_check_usage(options, why);
}

static bool
check_usage(const struct command *command, const struct options *options, char *const *operands,
            struct buf *why)
{
	size_t count = 0;

	while (operands[count])
		count++;
	if (!options_check(options, flags_of(command), command->name, why))
		return false;
	if (options->flags[FLAG_DURABLE] && !options->flags[FLAG_SESSION])
		return fail(why, "--durable needs -s NAME, to find the session by");
	if (options->flags[FLAG_NO_PROTECT] &&
	    (options->flags[FLAG_PROTECT] || options->flags[FLAG_UNDO_STEPS]))
		return fail(why, "--no-protect contradicts %s",
		            options->flags[FLAG_PROTECT] ? "--protect" : "--undo-steps");
	if (options->flags[FLAG_IPYTHON] && options->flags[FLAG_NO_IPYTHON])
		return fail(why, "--no-ipython contradicts --ipython");
	if (options->flags[FLAG_TRACK_FILES] && options->flags[FLAG_NO_TRACK_FILES])
		return fail(why, "--no-track-files contradicts --track-files");
	if (options->flags[FLAG_TRUSTED] && has_value(options, FLAG_SANDBOX, "strict"))
		return fail(why, "--trusted contradicts --sandbox strict");
	if (options->flags[FLAG_TRUSTED] && has_value(options, FLAG_NETWORK, "none"))
		return fail(why, "--trusted contradicts --network none");
	if (!check_proxy_flags(options, why))
		return false;
	if (count < least_operands(command))
		return fail(why, "%s needs %s", command->name, command->operands);
	if (count > command->most_operands)
		return fail(why, "\"%s\" is one word too many", operands[command->most_operands]);
	if (command->takes_name &&
	    !check_session_names(options, (char *[]){operands[0], NULL}, why))
		return false;
	return !command->check || command->check(options, operands, why);
}

/* Here and below, a NULL command stands for all commands. */
static void
add_synopsis(const struct command *command, struct buf *out)
{
	if (!command)
		buf_add_string(out, "usage: cellar [--socket PATH] [--home DIR] [COMMAND] ...\n");
	else if (command->operands)
		buf_printf(out, "usage: cellar %s [FLAGS] %s\n", command->name, command->operands);
	else
		buf_printf(out, "usage: cellar %s [FLAGS]\n", command->name);
}

static int
show_help(const struct command *command)
{
	struct buf help = {0};

	add_synopsis(command, &help);
	if (command)
		buf_printf(&help, "\n  %s\n", command->summary);
	else
		buf_add_string(&help, "\nCommands:\n");
	for (const struct command *row = commands; !command && row < commands + COUNT_OF(commands);
	     row++)
		buf_printf(&help, "  %-11s %-21s %s\n", row->name,
		           row->operands ? row->operands : "", row->summary);
	buf_add_string(&help, "\nFlags:\n");
	options_describe(command ? flags_of(command) : ALL_FLAGS, &help);
	buf_add_string(&help, "\nThe manual is cellar(1).\n");
	console_write(OUT, help.data, help.len);
	buf_free(&help);
	return STATUS_OK;
}

static int
show_version(void)
{
	static const char version[] = "cellar " CELLAR_VERSION "\n";

	console_write(OUT, version, strlen(version));
	return STATUS_OK;
}

static int
refuse_usage(const struct command *command, struct buf *why)
{
	struct buf synopsis = {0};

	add_synopsis(command, &synopsis);
	console_write(ERR, synopsis.data, synopsis.len);
	complain("%s; see cellar --help", buf_string(why));
	buf_free(&synopsis);
	return STATUS_USAGE;
}

static int
start(const struct command *command, struct options *options, char *const *words, struct buf *why)
{
	static char *const none[] = {NULL};
	struct strlist list = {0};

	if (command->takes_name && options->flags[FLAG_SESSION])
		strlist_add(&list, options->flags[FLAG_SESSION]);
	while (*words)
		strlist_add(&list, *words++);
	if (command->takes_name && list.count > 0)
		options->flags[FLAG_SESSION] = list.items[0];

	char *const *operands = list.count > 0 ? list.items : none;
	int status = check_usage(command, options, operands, why) ? command->run(options, operands)
	                                                          : refuse_usage(command, why);
	strlist_free(&list);
	return status;
}

/* `why` holds any fault in the flags. */
static int
dispatch(struct options *options, struct buf *why)
{
	static char *const no_words[] = {"repl", NULL};
	bool is_named = options->operands.count > 0;
	char *const *words = is_named ? options->operands.items : no_words;
	const struct command *command = find_command(words[0], why);

	if (!command || why->len > 0)
		return refuse_usage(is_named ? command : NULL, why);
	if (options->flags[FLAG_HELP])
		return show_help(is_named ? command : NULL);
	if (options->flags[FLAG_VERSION])
		return show_version();
	return start(command, options, words + 1, why);
}

int
main(int argc, char **argv)
{
	struct options options;
	struct buf why = {0};

	/* An ignored SIGCHLD is inherited, and would leave no child to wait for. */
	if (!fd_ensure_standard() || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
	    signal(SIGCHLD, SIG_DFL) == SIG_ERR)
		fatal("cannot start: %m");
	options_parse(argc, argv, &options, &why);
	remedy_set_front_end(FRONT_END_COMMAND, &options);
	int status = dispatch(&options, &why);

	options_free(&options);
	buf_free(&why);
	signals_finish();
	return console_failed() ? STATUS_FAILED : status;
}
