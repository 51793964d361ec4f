#include "supervisor/config/options.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdnoreturn.h>
#include <string.h>

#include "common/alloc.h"
#include "common/flags.h"
#include "common/utf8.h"
#include "protocol/caps.h"
#include "protocol/requests.h"
#include "supervisor/config/settings.h"

#define EXIT_USAGE 2

static const char synopsis[] =
    "usage: supervisor --listen [SOCKET] [--exit-idle SECONDS] [--ready-fd N] [OPTIONS]\n"
    "       supervisor --stdio [--relay DIR] [OPTIONS]\n"
    "       supervisor --check-config FILE | --help | --version\n";

/* In order: the modes; from HOME, flags for any server; from EXIT_IDLE, flags for --listen.
 */
enum flag {
	LISTEN,
	STDIO,
	CHECK_CONFIG,
	HOLD,
	HELP,
	VERSION,
	HOME,
	CONFIG,
	PYTHON,
	PRELOAD,
	MAX_OUTPUT,
	SANDBOX,
	ACCEPT_BREAK,
	RELAY,
	GUEST,
	EXIT_IDLE,
	READY_FD,
	FLAGS
};

/* clang-format off */
static const struct flag_rule flags[FLAGS] = {
	[LISTEN] = {"--listen", 0, VALUE_OPTIONAL_WORD, "SOCKET",
	    .help = "serve clients on a UNIX socket, a file with this path"},
	[STDIO] = {"--stdio", .help = "serve one client on standard input and output"},
	[CHECK_CONFIG] = {"--check-config", 0, VALUE_WORD, "FILE",
	    .help = "read a configuration file, and report its first fault"},
	/* Internal: makes this a durable supervisor. */
	[HOLD] = {"--hold", 0, VALUE_WORD, .placeholder = "ID"},
	[HELP] = {"--help", 'h', .help = "show this help"},
	[VERSION] = {"--version", .help = "show the version"},
	[HOME] = {"--home", 0, VALUE_WORD, "DIR",
	    .help = "keep the sockets and all state under DIR"},
	[CONFIG] = {"--config", 0, VALUE_WORD, "FILE",
	    .help = "read settings from FILE: see cellar.conf(5)"},
	[PYTHON] = {"--python", 0, VALUE_WORD, "PATH",
	    .help = "the interpreter of the kernel \"python\""},
	[PRELOAD] = {"--preload", 0, VALUE_WORD, "MOD,MOD",
	    .help = "modules that kernel imports once, for all sessions"},
	[MAX_OUTPUT] = {"--max-output", 0, VALUE_INTEGER, "CHARS",
	    .help = "the cap on each of a cell's texts (1000000)",
	    .least = 1, .most = LARGEST_MAX_OUTPUT},
	[SANDBOX] = {"--sandbox", 0, VALUE_CHOICE, "auto|strict|off",
	    .help = "how cells are confined (auto)"},
	[ACCEPT_BREAK] = {"--accept-break", .help = "record a break in the audit log, and go on"},
	[RELAY] = {"--relay", 0, VALUE_WORD, "DIR",
	    .help = "be a backend's remote supervisor, with its files in DIR"},
	/* Internal: see client/launch.c. */
	[GUEST] = {.name = "--guest"},
	[EXIT_IDLE] = {"--exit-idle", 0, VALUE_SECONDS, "SECONDS",
	    .help = "exit after this long without a session or a client",
	    .least = 0.1, .most = MAX_SECONDS},
	[READY_FD] = {"--ready-fd", 0, VALUE_INTEGER, "N",
	    .help = "write a newline to descriptor N once serving", .least = 3, .most = 1023},
};
/* clang-format on */

static const struct flag_table table = {flags, FLAGS, NULL};

PRINTF_LIKE(1) static noreturn void refuse_usage(const char *format, ...)
{
	struct buf line = {0};
	va_list args;

	va_start(args, format);
	char *cause = xvasprintf(format, args);
	va_end(args);
	utf8_add_escaped(&line, cause, strlen(cause));
	fprintf(stderr, "%ssupervisor: %s\n", synopsis, buf_string(&line));
	free(cause);
	buf_free(&line);
	exit(EXIT_USAGE);
}

static noreturn void
print_and_exit(const char *text)
{
	exit(fputs(text, stdout) < 0 || fflush(stdout) != 0);
}

static noreturn void
show_help(void)
{
	static struct buf help;

	buf_printf(&help, "%s\n", synopsis);
	flags_describe(&table, ALL_FLAGS, &help);
	print_and_exit(buf_string(&help));
}

static void
read_flags(int argc, char **argv, const char *values[FLAGS])
{
	/* Static, so that a leak checker does not count them at the exit. */
	static struct strlist operands;
	static struct buf why;

	if (!flags_parse(&table, argc, argv, &(struct flag_results){values, .operands = &operands},
	                 &why))
		refuse_usage("%s", buf_string(&why));
	if (operands.count > 0)
		refuse_usage("unknown argument \"%s\"", operands.items[0]);
}

/* -1 for NULL. */
static int
find_sandbox_mode(const char *name)
{
	for (int mode = 0; name && sandbox_mode_names[mode]; mode++)
		if (strcmp(sandbox_mode_names[mode], name) == 0)
			return mode;
	return -1;
}

static enum mode
choose_mode(const char *const values[FLAGS])
{
	if (values[HOLD] && values[HOME] && is_valid_name(values[HOLD]))
		return MODE_HOLD;
	if (values[HOLD] || !!values[LISTEN] + !!values[STDIO] + !!values[CHECK_CONFIG] != 1)
		refuse_usage("give exactly one of --listen, --stdio and --check-config");
	for (enum flag flag = HOME; flag < FLAGS; flag++)
		if (values[flag] && !values[LISTEN] && (values[CHECK_CONFIG] || flag >= EXIT_IDLE))
			refuse_usage("%s does not go with %s", flags[flag].name,
			             flags[values[STDIO] ? STDIO : CHECK_CONFIG].name);
	if (values[RELAY] && (!values[STDIO] || values[CONFIG] || values[RELAY][0] != '/'))
		refuse_usage(
		    "--relay takes an absolute path, and goes with --stdio and without --config");
	if (values[GUEST] && (!values[STDIO] || !values[HOME]))
		refuse_usage("--guest goes with --stdio and --home");
	return values[LISTEN] ? MODE_LISTEN : values[STDIO] ? MODE_STDIO : MODE_CHECK_CONFIG;
}

void
options_parse(int argc, char **argv, struct options *options)
{
	const char *values[FLAGS] = {0};

	read_flags(argc, argv, values);
	if (values[HELP])
		show_help();
	if (values[VERSION])
		print_and_exit("supervisor (Cellar) " CELLAR_VERSION "\n");
	*options = (struct options){
	    .mode = choose_mode(values),
	    .socket = values[LISTEN] && *values[LISTEN] ? values[LISTEN] : NULL,
	    .durable = values[HOLD],
	    .relay = values[RELAY],
	    .home = values[HOME],
	    .is_guest = values[GUEST],
	    .config = values[CHECK_CONFIG] ? values[CHECK_CONFIG] : values[CONFIG],
	    .python = values[PYTHON],
	    .preload = values[PRELOAD],
	    .sandbox = find_sandbox_mode(values[SANDBOX]),
	    .accept_break = values[ACCEPT_BREAK],
	    .max_output = strtoll(values[MAX_OUTPUT] ?: "0", NULL, 10),
	    .exit_idle = strtod(values[EXIT_IDLE] ?: "0", NULL),
	    .ready_fd = (int)strtol(values[READY_FD] ?: "-1", NULL, 10),
	};
	if (values[READY_FD] && fcntl(options->ready_fd, F_SETFD, FD_CLOEXEC) < 0)
		refuse_usage("--ready-fd: descriptor %d is not open", options->ready_fd);
}
