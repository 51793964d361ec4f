/*
 * The command-line parser of every program that has flags: getopt_long(3), driven by a table that
 * also checks the values and gives the help. Flags may stand anywhere before a `--`. Abbreviations
 * are refused, since a flag added later would change what they mean.
 */
#pragma once

#include <stdint.h>

#include "common/strlist.h"

/* A set of flags has a bit for each row of the table. */
typedef uint64_t flag_set;
#define FLAG_BIT(flag) ((flag_set)1 << (flag))
#define ALL_FLAGS (~(flag_set)0)
#define MAX_FLAGS 64
#define MAX_FLAG_ALIASES 32 /* in a whole table */

enum flag_value {
	VALUE_NONE,
	VALUE_TEXT,          /* anything but the empty string */
	VALUE_WORD,          /* the same, but a next word that starts with -- is not taken */
	VALUE_OPTIONAL_WORD, /* the same, and it may be left out */
	VALUE_PAIR,          /* NAME=VALUE, or NAME and any next word; see `repeated` */
	VALUE_CHOICE,        /* one of the words in `placeholder`, which | separates */
	VALUE_INTEGER,       /* digits, from `least` to `most` */
	VALUE_SECONDS        /* what strtod(3) reads, from `least` to `most` */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of a table's rows. */
struct flag_rule {
	const char *name; /* with its two dashes */
	char letter;      /* or 0 */
	enum flag_value value;
	const char *placeholder; /* stands for the value in help and in errors */
	const char *help;        /* NULL hides the flag from help and from suggestions */
	double least, most;
	bool is_repeatable;
	const char *const *aliases; /* other long names, ending in NULL; or NULL */

	/* Optional: a further test of the value, and what to call a value that passes. */
	bool (*is_valid)(const char *value);
	const char *valid_values;
};

/* A flag that users know from another program, and what to do without it. */
struct flag_advice {
	const char *name, *remedy;
};

struct flag_table {
	const struct flag_rule *rules;
	size_t count;                     /* at most MAX_FLAGS */
	const struct flag_advice *advice; /* ends in a NULL name; or NULL */
};

/* Where the results go. The arrays have an element for each rule, and start as zeros. */
struct flag_results {
	const char **values; /* in argv; "" for a flag given without a value */

	/*
	 * All values of each repeatable flag; NULL if the table has none. A pair must be
	 * repeatable, and adds its one or two words.
	 */
	struct strlist *repeated;
	struct strlist *operands;
	size_t *after_dashes; /* how many of the operands follow a `--`; or NULL */
};

/* Reads all of argv even after a fault, and explains the first fault. Not for use by threads. */
bool flags_parse(const struct flag_table *table, int argc, char *const *argv,
                 const struct flag_results *results, struct buf *why);

/* Appends a line of help for each flag in the set. */
void flags_describe(const struct flag_table *table, flag_set set, struct buf *out);
