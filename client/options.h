/* The command line of `cellar`: see cellar(1). */
#pragma once

#include "client/run/flags.h"
#include "common/flags.h"

enum flag {
	FLAG_SOCKET,
	FLAG_HOME,
	FLAG_SESSION,
	FLAG_KERNEL,
	FLAG_PYTHON,
	FLAG_WORKSPACE,
	FLAG_READ,
	FLAG_WRITE,
	FLAG_ENV,
	FLAG_NETWORK,
	FLAG_ALLOW_HOST,
	FLAG_SECRET,
	FLAG_PUBLISH,
	FLAG_GPU,
	FLAG_DOCUMENTS,
	FLAG_SANDBOX,
	FLAG_TRUSTED,
	FLAG_IPYTHON,
	FLAG_NO_IPYTHON,
	FLAG_TIMEOUT,
	FLAG_DURABLE,
	FLAG_MAX_OUTPUT,
	FLAG_PROTECT,
	FLAG_NO_PROTECT,
	FLAG_UNDO_STEPS,
	FLAG_TRACK_FILES,
	FLAG_NO_TRACK_FILES,
	FLAG_BACKGROUND,
	FLAG_PTY,
	FLAG_STDIN,
	FLAG_JSON,
	FLAG_TEXT,
	FLAG_OUTPUT,
	FLAG_ALLOW_ERRORS,
	RUN_FLAGS,
	FLAG_URI,
	FLAG_TITLE,
	FLAG_KEEP,
	FLAG_FILES,
	FLAG_FROM,
	FLAG_ISOLATE,
	FLAG_NAME_ONLY,
	FLAG_OVERWRITE,
	FLAG_IMMEDIATE,
	FLAG_HELP,
	FLAG_VERSION,
	FLAGS
};
_Static_assert(FLAGS <= MAX_FLAGS, "a set of flags needs a wider type");

struct options {
	const char *flags[FLAGS]; /* a checked value; "" if it takes none; NULL if not given */
	struct strlist operands;
	size_t after_dashes;            /* how many of the operands follow a `--` */
	struct strlist repeated[FLAGS]; /* every value of a flag that may be repeated */
};

/* Reads all of argv even after a fault, and explains the first. Free `options` either way. */
bool options_parse(int argc, char *const *argv, struct options *options, struct buf *why);
void options_free(struct options *options);

/* Fails if a flag outside the set was given to this command. */
bool options_check(const struct options *options, flag_set allowed, const char *command,
                   struct buf *why);

/* Adds the words from which options_parse() would read those of these flags that are in the set. */
void options_add_words(const struct options *options, flag_set set, struct strlist *argv);

/* With its two dashes. */
const char *options_name(enum flag flag);

/* Whether a value of --env is a glob for variables' names. */
bool options_is_glob(const char *variable);

/* Appends a line of help for each flag in the set. */
void options_describe(flag_set set, struct buf *out);
