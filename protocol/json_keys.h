/* The keys of the objects that json_scan() is inside, so that it can refuse a repeated key. */
#pragma once

#include "common/buf.h"

/* All zeros is empty. */
struct json_keys {
	struct buf text; /* the keys, unescaped, each followed by a NUL */
	size_t count;
};

/* Where an object's keys begin. */
struct json_keys_mark {
	size_t len, count;
};

struct json_keys_mark json_keys_open(const struct json_keys *keys);

/* Ends the key that the caller has appended to `text`. A key holds no NUL. */
void json_keys_end_key(struct json_keys *keys);

/* Forgets the keys since the mark. False, with the cause in `why`, if two were equal. */
bool json_keys_close(struct json_keys *keys, struct json_keys_mark mark, struct buf *why);
