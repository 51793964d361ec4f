/*
 * INI files as people save them, and simple TOML: see cellar.conf(5). A BOM, any line ending,
 * indentation, comments and the letter case of keys make no difference.
 */
#pragma once

#include <stdint.h>

#include "common/strlist.h"

#define INI_MAX_BYTES MIB
#define INI_MAX_SECONDS 1000000000

struct ini_entry {
	const char *path;    /* of the file */
	const char *section; /* as written; "" before the first */
	const char *key;     /* in lower case; NULL for the section's own heading */
	const char *value;   /* as written, for the functions below */
};

typedef bool ini_visitor(void *context, const struct ini_entry *entry, struct buf *why);

/* Visits each heading and key in order. A failure's `why` starts with PATH:LINE. */
bool ini_file_read(const char *path, ini_visitor *visit, void *context, struct buf *why);

/* These read an entry's value. On failure they leave the result alone. */
bool ini_text(const struct ini_entry *entry, char **text, struct buf *why);
bool ini_list(const struct ini_entry *entry, struct strlist *items, struct buf *why);
bool ini_flag(const struct ini_entry *entry, bool *flag, struct buf *why);
bool ini_seconds(const struct ini_entry *entry, double *seconds, struct buf *why);
bool ini_integer(const struct ini_entry *entry, int64_t least, int64_t most, int64_t *number,
                 struct buf *why);

/* `names` ends in NULL. */
bool ini_choice(const struct ini_entry *entry, const char *const *names, unsigned *index,
                struct buf *why);

/* Makes a path absolute: "~" is the user's home, and the rest is taken from the file's folder. */
char *ini_resolve_path(const struct ini_entry *entry, const char *path);

/* These read a value, and resolve it as above. A program without a slash stays a name. */
bool ini_path(const struct ini_entry *entry, char **path, struct buf *why);
bool ini_paths(const struct ini_entry *entry, struct strlist *paths, struct buf *why);
bool ini_program(const struct ini_entry *entry, char **program, struct buf *why);
