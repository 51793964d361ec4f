#include "client/run/object.h"

#include <search.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "protocol/json_write.h"

struct member {
	struct member *next;
	const char *key;
	struct buf text; /* "key":value, or empty if it is removed */
};

static int
compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct member *)a)->key, ((const struct member *)b)->key);
}

static struct member *
find(const struct object *object, const char *key)
{
	struct member **node = tfind(&(struct member){.key = key}, &object->tree, compare_keys);

	return node ? *node : NULL;
}

static struct buf *
empty_text(struct object *object, const char *key)
{
	struct member *member = find(object, key);

	if (!member) {
		member = xcalloc(1, sizeof(*member) + strlen(key) + 1);
		member->key = memcpy(member + 1, key, strlen(key) + 1);
		if (!tsearch(member, &object->tree, compare_keys))
			fatal("out of memory");
		*(object->last ? &object->last->next : &object->first) = member;
		object->last = member;
	}
	buf_clear(&member->text);
	return &member->text;
}

struct buf *
object_set(struct object *object, const char *key)
{
	struct buf *text = empty_text(object, key);

	json_put_string(text, NULL, key);
	buf_add_char(text, ':');
	return text;
}

void
object_remove(struct object *object, const char *key)
{
	if (find(object, key))
		empty_text(object, key);
}

bool
object_has(const struct object *object, const char *key)
{
	const struct member *member = find(object, key);

	return member && member->text.len > 0;
}

/* The key that is left out gets its place, in case it is set later. */
void
object_update_except(struct object *object, const struct json *other, const char *key)
{
	JSON_FOREACH (member, json_type(other) == JSON_OBJECT ? other : NULL) {
		struct buf *text = empty_text(object, json_key(member));

		if (!key || strcmp(json_key(member), key) != 0)
			json_put_member(text, member);
	}
}

void
object_update(struct object *object, const struct json *other)
{
	object_update_except(object, other, NULL);
}

void
object_put(const struct object *object, struct buf *out, const char *key)
{
	json_open(out, key, '{');
	for (const struct member *member = object->first; member; member = member->next)
		if (member->text.len > 0)
			json_put_raw(out, NULL, member->text.data, member->text.len);
	json_close(out, '}');
}

void
object_finish(struct object *object, struct buf *out, const char *key)
{
	object_put(object, out, key);
	object_free(object);
}

static void
free_member(void *member)
{
	buf_free(&((struct member *)member)->text);
	free(member);
}

void
object_free(struct object *object)
{
	tdestroy(object->tree, free_member);
	*object = (struct object){0};
}
