/* The command line: flags, which may stand anywhere before a `--`, and the other words. */
#pragma once

#include "common/strlist.h"

enum flag {
	FLAG_SOCKET,
	FLAG_HOME,
	FLAG_SESSION,
	FLAG_KERNEL,
	FLAG_PYTHON,
	FLAG_WORKSPACE,
	FLAG_NETWORK,
	FLAG_DOCUMENTS,
	FLAG_SANDBOX,
	FLAG_TIMEOUT,
	FLAG_DURABLE,
	FLAG_MAX_OUTPUT,
	FLAG_PROTECT,
	FLAG_NO_PROTECT,
	FLAG_UNDO_STEPS,
	FLAG_BACKGROUND,
	FLAG_JSON,
	FLAG_TEXT,
	FLAG_OUTPUT,
	FLAG_ALLOW_ERRORS,
	FLAG_PARAMETER,
	FLAG_URI,
	FLAG_TITLE,
	FLAG_KEEP,
	FLAG_FILES,
	FLAG_FROM,
	FLAG_OVERWRITE,
	FLAG_HELP,
	FLAG_VERSION,
	FLAGS
};

/* A set of flags is an unsigned with these bits. */
#define FLAG_BIT(flag) (1U << (flag))
_Static_assert(FLAGS <= 32, "a set of flags needs a wider type");

struct options {
	const char *flags[FLAGS]; /* a checked value; "" if it takes none; NULL if not given */
	struct strlist operands;
	struct strlist parameters; /* of the one flag that may be repeated */
};

/* Reads all of argv even if it fails, and gives the first fault. Free its lists afterwards. */
bool options_parse(char *const *argv, struct options *options, struct buf *why);

/* Fails if a flag outside the set was given to this command. */
bool options_check(const struct options *options, unsigned allowed, const char *command,
                   struct buf *why);

/* Adds the words from which options_parse() would read these flags. */
void options_add_words(const struct options *options, struct strlist *argv);

/* Appends a line of help for each flag in the set. */
void options_describe(unsigned set, struct buf *out);
