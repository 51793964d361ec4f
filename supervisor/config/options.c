#include "supervisor/config/options.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdnoreturn.h>
#include <string.h>

#include "common/alloc.h"
#include "common/spelling.h"
#include "common/utf8.h"
#include "protocol/caps.h"
#include "protocol/requests.h"
#include "supervisor/config/settings.h"

#define EXIT_USAGE 2

static const char synopsis[] =
    "usage: supervisor --listen [SOCKET] [--exit-idle SECONDS] [--ready-fd N] [OPTIONS]\n"
    "       supervisor --stdio [--relay DIR] [OPTIONS]\n"
    "       supervisor --check-config FILE | --help | --version\n";

static const char details[] =
    "\n"
    "  --listen [SOCKET]     serve clients on a UNIX socket, a file with this path\n"
    "  --stdio               serve one client on standard input and output\n"
    "  --check-config FILE   read a configuration file, and report its first fault\n"
    "  --exit-idle SECONDS   leave after this long without a session or a client\n"
    "  --relay DIR           be the far side of a backend, with its files in DIR\n"
    "  --ready-fd N          write a newline to descriptor N once serving\n"
    "\n"
    "options:\n"
    "  --home DIR            keep the sockets and all state under DIR\n"
    "  --config FILE         read settings from FILE: see cellar.conf(5)\n"
    "  --python PATH         the interpreter of the kernel \"python\"\n"
    "  --preload MOD,MOD     modules that it imports once, for all sessions\n"
    "  --max-output CHARS    the cap on each of a cell's texts (1000000)\n"
    "  --sandbox MODE        auto (the default), strict or off\n"
    "  --accept-break        record a break in the audit log, and go on\n";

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

static const struct {
	const char *name;
	enum {
		NO_VALUE,
		OPTIONAL_VALUE,
		VALUE
	} takes;
} flags[FLAGS] = {
    [LISTEN] = {"--listen", OPTIONAL_VALUE},
    [STDIO] = {"--stdio", NO_VALUE},
    [CHECK_CONFIG] = {"--check-config", VALUE},
    [HOLD] = {"--hold", VALUE}, /* not for users: see relay/durable.h */
    [HELP] = {"--help", NO_VALUE},
    [VERSION] = {"--version", NO_VALUE},
    [HOME] = {"--home", VALUE},
    [CONFIG] = {"--config", VALUE},
    [PYTHON] = {"--python", VALUE},
    [PRELOAD] = {"--preload", VALUE},
    [MAX_OUTPUT] = {"--max-output", VALUE},
    [SANDBOX] = {"--sandbox", VALUE},
    [ACCEPT_BREAK] = {"--accept-break", NO_VALUE},
    [RELAY] = {"--relay", VALUE},
    [GUEST] = {"--guest", NO_VALUE}, /* not for users: see client/launch.c */
    [EXIT_IDLE] = {"--exit-idle", VALUE},
    [READY_FD] = {"--ready-fd", VALUE},
};

PRINTF_LIKE(1) static noreturn void misused(const char *format, ...)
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
print_and_exit(const char *first, const char *second)
{
	exit(printf("%s%s", first, second) < 0 || fflush(stdout) != 0);
}

static enum flag
find_flag(const char *word)
{
	struct spelling spelling = {.word = word};
	size_t len = strcspn(word, "=");

	if (strcmp(word, "-h") == 0)
		return HELP;
	for (enum flag flag = 0; flag < FLAGS; flag++) {
		if (strlen(flags[flag].name) == len && strncmp(flags[flag].name, word, len) == 0)
			return flag;
		spelling_offer(&spelling, flags[flag].name);
	}
	if (spelling.best)
		misused("unknown argument \"%s\" (did you mean \"%s\"?)", word, spelling.best);
	misused("unknown argument \"%s\"", word);
}

/* A flag without a value gets "". */
static void
collect(char **argv, const char *values[FLAGS])
{
	while (*argv) {
		const char *word = *argv++, *value = strchr(word, '=');
		enum flag flag = find_flag(word);

		if (values[flag])
			misused("%s is given twice", flags[flag].name);
		if (value && flags[flag].takes == NO_VALUE)
			misused("%s takes no value", flags[flag].name);
		if (value)
			value++;
		else if (flags[flag].takes != NO_VALUE && *argv && !starts_with(*argv, "--"))
			value = *argv++;
		if (value ? !*value : flags[flag].takes == VALUE)
			misused("%s needs a value", flags[flag].name);
		values[flag] = value ? value : "";
	}
}

static double
number(const char *const values[FLAGS], enum flag flag, const char *characters, double least,
       double most)
{
	const char *text = values[flag];
	char *end;
	double found = strtod(text, &end);

	if (*end || text[strspn(text, characters)] || found < least || found > most)
		misused("%s takes a number from %.10g to %.10g, not \"%s\"", flags[flag].name,
		        least, most, text);
	return found;
}

static int
find_sandbox_mode(const char *name)
{
	for (int mode = 0; sandbox_mode_names[mode]; mode++)
		if (strcmp(sandbox_mode_names[mode], name) == 0)
			return mode;
	misused("--sandbox takes auto, strict or off, not \"%s\"", name);
}

static enum mode
choose_mode(const char *const values[FLAGS])
{
	if (values[HOLD] && values[HOME] && is_valid_name(values[HOLD]))
		return MODE_HOLD;
	if (values[HOLD] || !!values[LISTEN] + !!values[STDIO] + !!values[CHECK_CONFIG] != 1)
		misused("give exactly one of --listen, --stdio and --check-config");
	for (enum flag flag = HOME; flag < FLAGS; flag++)
		if (values[flag] && !values[LISTEN] && (values[CHECK_CONFIG] || flag >= EXIT_IDLE))
			misused("%s does not go with %s", flags[flag].name,
			        flags[values[STDIO] ? STDIO : CHECK_CONFIG].name);
	if (values[RELAY] && (!values[STDIO] || values[CONFIG] || values[RELAY][0] != '/'))
		misused(
		    "--relay takes an absolute path, and goes with --stdio and without --config");
	if (values[GUEST] && (!values[STDIO] || !values[HOME]))
		misused("--guest goes with --stdio and --home");
	return values[LISTEN] ? MODE_LISTEN : values[STDIO] ? MODE_STDIO : MODE_CHECK_CONFIG;
}

void
options_parse(int argc, char **argv, struct options *options)
{
	const char *values[FLAGS] = {0};

	collect(argv + (argc > 0), values);
	if (values[HELP])
		print_and_exit(synopsis, details);
	if (values[VERSION])
		print_and_exit("supervisor (Cellar) ", CELLAR_VERSION "\n");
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
	    .sandbox = values[SANDBOX] ? find_sandbox_mode(values[SANDBOX]) : -1,
	    .accept_break = values[ACCEPT_BREAK],
	    .ready_fd = -1,
	};
	if (values[MAX_OUTPUT])
		options->max_output =
		    (int64_t)number(values, MAX_OUTPUT, "0123456789", 1, LARGEST_MAX_OUTPUT);
	if (values[EXIT_IDLE])
		options->exit_idle = number(values, EXIT_IDLE, "0123456789.", 0.1, MAX_SECONDS);
	if (values[READY_FD]) {
		options->ready_fd = (int)number(values, READY_FD, "0123456789", 3, 1023);
		if (fcntl(options->ready_fd, F_SETFD, FD_CLOEXEC) < 0)
			misused("--ready-fd: descriptor %d is not open", options->ready_fd);
	}
}
