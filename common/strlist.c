#include "common/strlist.h"

#include <string.h>

#include "common/alloc.h"

void
strlist_adopt(struct strlist *list, char *text)
{
	list->items = xgrow(list->items, list->count, sizeof(char *));
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

void
strlist_add(struct strlist *list, const char *text)
{
	strlist_adopt(list, xstrdup(text));
}

void
strlist_add_all(struct strlist *list, const struct strlist *more)
{
	for (size_t i = 0; i < more->count; i++)
		strlist_add(list, more->items[i]);
}

void
strlist_split(struct strlist *list, const char *text, size_t len, char separator)
{
	for (size_t at = 0, part; at < len; at += part + 1) {
		const char *end = memchr(text + at, separator, len - at);

		part = end ? (size_t)(end - text) - at : len - at;
		if (part > 0)
			strlist_adopt(list, xstrndup(text + at, part));
	}
}

void
strlist_pack(const struct strlist *list, struct buf *out)
{
	for (size_t i = 0; i < list->count; i++)
		buf_add(out, list->items[i], strlen(list->items[i]) + 1);
}

/* Each string is a letter for its list, the string itself and a NUL. */
void
strlists_encode(struct strlist *const *lists, size_t count, struct buf *out)
{
	for (size_t list = 0; list < count; list++) {
		for (size_t i = 0; i < lists[list]->count; i++) {
			buf_add_char(out, (char)('a' + list));
			buf_add(out, lists[list]->items[i], strlen(lists[list]->items[i]) + 1);
		}
	}
}

void
strlists_decode(const char *text, size_t len, struct strlist *const *lists, size_t count)
{
	for (const char *at = text, *end; len > 0 && (end = memchr(at, '\0', text + len - at));
	     at = end + 1) {
		size_t list = (size_t)(*at - 'a');

		if (list < count)
			strlist_add(lists[list], at + 1);
	}
}

void
strlist_join(const struct strlist *list, const char *separator, struct buf *out)
{
	for (size_t i = 0; i < list->count; i++) {
		buf_add_string(out, i > 0 ? separator : "");
		buf_add_string(out, list->items[i]);
	}
}

char **
strlist_find_variable(const struct strlist *list, const char *name)
{
	size_t len = strcspn(name, "=");

	for (size_t i = 0; i < list->count; i++)
		if (strncmp(list->items[i], name, len) == 0 && list->items[i][len] == '=')
			return &list->items[i];
	return NULL;
}

void
strlist_set_variable(struct strlist *list, const char *name, const char *value)
{
	char *entry = xasprintf("%s=%s", name, value);
	char **earlier = strlist_find_variable(list, name);

	if (earlier)
		replace_string(earlier, entry);
	else
		strlist_adopt(list, entry);
}

bool
strlist_contains(const struct strlist *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

bool
strlist_equal(const struct strlist *a, const struct strlist *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return true;
}

void
strlist_sort(struct strlist *list)
{
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(char *), compare_string_keys);
}

bool
strlist_has_sorted(const struct strlist *sorted, const char *text)
{
	return sorted->count > 0 &&
	       bsearch(&text, sorted->items, sorted->count, sizeof(char *), compare_string_keys);
}

void
strlist_free(struct strlist *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strlist){0};
}

bool
equals_any(const char *text, const char *const *words)
{
	for (; *words; words++)
		if (strcmp(*words, text) == 0)
			return true;
	return false;
}

bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool
ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);

	return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

int
compare_string_keys(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void
strlist_set_entry(struct strlist *env, const char *entry)
{
	char **slot = strlist_find_variable(env, entry);

	if (slot)
		replace_string(slot, xstrdup(entry));
	else
		strlist_add(env, entry);
}
