#include "protocol/json_keys.h"

#include <string.h>

#include "common/alloc.h"

/* Up to this many keys, comparing every pair is faster than sorting. */
#define FEW_KEYS 8

struct json_keys_mark
json_keys_open(const struct json_keys *keys)
{
	return (struct json_keys_mark){keys->text.len, keys->count};
}

void
json_keys_end_key(struct json_keys *keys)
{
	buf_add_char(&keys->text, '\0');
	keys->count++;
}

static int
compare_keys(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *
find_duplicate(const char **list, size_t count)
{
	if (count <= FEW_KEYS) {
		for (size_t i = 1; i < count; i++)
			for (size_t j = 0; j < i; j++)
				if (list[i][0] == list[j][0] && strcmp(list[i], list[j]) == 0)
					return list[i];
		return NULL;
	}
	qsort(list, count, sizeof(*list), compare_keys);
	for (size_t i = 1; i < count; i++)
		if (strcmp(list[i - 1], list[i]) == 0)
			return list[i];
	return NULL;
}

bool
json_keys_close(struct json_keys *keys, struct json_keys_mark mark, struct buf *why)
{
	size_t count = keys->count - mark.count;
	const char *few[FEW_KEYS];
	const char **list = count <= FEW_KEYS ? few : xcalloc(count, sizeof(*list));

	for (size_t i = 0, at = mark.len; i < count; at += strlen(list[i++]) + 1)
		list[i] = keys->text.data + at;
	const char *duplicate = find_duplicate(list, count);

	if (duplicate)
		fail(why, "duplicate key \"%.200s\"", duplicate);
	if (list != few)
		free(list);
	buf_truncate(&keys->text, mark.len);
	keys->count = mark.count;
	return !duplicate;
}
