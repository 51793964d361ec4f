/*
 * A JSON object that is being put together. As in a Python dict, a key keeps its first place and
 * its last value. All zeros is empty.
 */
#pragma once

#include "protocol/json.h"

struct object {
	struct member *first, *last;
	void *tree;
};

/* Returns the buffer in which to write the member's value, with a NULL key. */
struct buf *object_set(struct object *object, const char *key);
void object_remove(struct object *object, const char *key);
bool object_has(const struct object *object, const char *key);

/* Sets each member of `other`, unless that is no object. */
void object_update(struct object *object, const struct json *other);

/* The same, but for one key. */
void object_update_except(struct object *object, const struct json *other, const char *key);

/* These write the object as json_write.h does. The second also empties it. */
void object_put(const struct object *object, struct buf *out, const char *key);
void object_finish(struct object *object, struct buf *out, const char *key);
void object_free(struct object *object);
