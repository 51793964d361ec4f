/* A list that owns its strings. All zeros is empty; otherwise `items` ends in NULL, like argv. */
#pragma once

#include "common/buf.h"

struct strlist {
	char **items;
	size_t count;
};

void strlist_add(struct strlist *list, const char *text);
void strlist_add_all(struct strlist *list, const struct strlist *more);

/* Adds `text`, which it takes over. */
void strlist_adopt(struct strlist *list, char *text);

/* Adds the parts between separators, except empty ones. */
void strlist_split(struct strlist *list, const char *text, size_t len, char separator);

/* Appends each string and its NUL: what strlist_split() reads with a separator of NUL. */
void strlist_pack(const struct strlist *list, struct buf *out);

/* How one process passes several lists to another. The strings may be any bytes but NUL. */
void strlists_encode(struct strlist *const *lists, size_t count, struct buf *out);
void strlists_decode(const char *text, size_t len, struct strlist *const *lists, size_t count);

/* Appends the strings, with `separator` between them. */
void strlist_join(const struct strlist *list, const char *separator, struct buf *out);

/* For a list of NAME=VALUE. `name` may be such an entry too. Finding nothing gives NULL. */
char **strlist_find_variable(const struct strlist *list, const char *name);
void strlist_set_variable(struct strlist *list, const char *name, const char *value);
void strlist_set_entry(struct strlist *env, const char *entry); /* NAME=VALUE */

bool strlist_contains(const struct strlist *list, const char *text);
bool strlist_equal(const struct strlist *a, const struct strlist *b);
void strlist_sort(struct strlist *list);
bool strlist_has_sorted(const struct strlist *sorted, const char *text);
void strlist_free(struct strlist *list);

/* `words` ends in NULL. */
bool equals_any(const char *text, const char *const *words);

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);

/* For qsort(3) and tsearch(3): compares pointers to strings, or to structs that begin with one. */
int compare_string_keys(const void *a, const void *b);
