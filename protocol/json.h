/*
 * Reads JSON strictly and without loss: strings keep their NULs, numbers keep their digits, and
 * keys are case-sensitive and unique. Every accessor takes NULL, which stands for a value that
 * is absent, and takes a value of the wrong type; so lookups can be chained.
 */
#pragma once

#include <stdint.h>

#include "common/strlist.h"

#define JSON_MAX_DEPTH 200

struct json;

enum json_type {
	JSON_ABSENT,
	JSON_NULL,
	JSON_BOOL,
	JSON_NUMBER,
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT,
	JSON_OPAQUE, /* see struct json_rules */
};

struct json_rules {
	size_t max_values; /* 0 for any number. Each takes about 100 bytes of memory. */
	bool allow_nan;    /* NaN and Infinity, as Python writes them */

	/*
	 * Keys of the outermost object, ending in NULL. An array or object under such a key is
	 * opaque: checked like other values, but kept as text, which can only be written back.
	 */
	const char *const *opaque;
	size_t max_opaque_values; /* in total, apart from `max_values`; 0 for any number */
	bool lax_opaque;          /* opaque values may nest twice as deep, and may repeat a key */
};

/* Returns NULL, and the cause in `why`, for a bad text. */
struct json *json_parse(const char *text, size_t len, const struct json_rules *rules,
                        struct buf *why);

/* With no limits, for a caller that has no use for the cause. */
struct json *json_try(const char *text, size_t len);

/* The same for an opaque value's text. NULL for any other value. */
struct json *json_parse_opaque(const struct json *value);

void json_free(struct json *root);

/* Checks an object from a cell, in constant memory, and makes it fit on one line. */
bool json_check_object(struct buf *text, struct buf *why);

enum json_type json_type(const struct json *value);

/* The same, but an opaque value is JSON_ARRAY or JSON_OBJECT. */
enum json_type json_written_type(const struct json *value);

/* Neither absent nor null. */
bool json_is_given(const struct json *value);

const struct json *json_get(const struct json *object, const char *key);
const struct json *json_first(const struct json *container);
const struct json *json_next(const struct json *member);

/* In a key, a NUL reads as the bytes C0 80. */
const char *json_key(const struct json *member);

#define JSON_FOREACH(member, container)                                                            \
	for (const struct json *(member) = json_first(container); (member);                        \
	     (member) = json_next(member))

/* A string's bytes, with a NUL after them, or NULL. */
const char *json_string(const struct json *value);
size_t json_length(const struct json *value);
bool json_equals(const struct json *value, const char *text);

/* Adds an array's members to a list. A member that is no string is added as "". */
void json_read_strings(const struct json *array, struct strlist *list);

/* Whether the value is a string without lone surrogates, and so valid UTF-8. */
bool json_is_text(const struct json *value);

/* Whether the value is a number written without a fraction or an exponent, however large. */
bool json_is_integer(const struct json *value);

/* These give `otherwise` for any other type. An integer out of range saturates. */
int64_t json_integer(const struct json *value, int64_t otherwise);
double json_number(const struct json *value, double otherwise);
bool json_bool(const struct json *value, bool otherwise);

/* Writes a value back as json_write.h does, without loss. An absent value is null. */
void json_put_value(struct buf *out, const char *key, const struct json *value);

/* The same for a member of an object, under its own key. */
void json_put_member(struct buf *out, const struct json *member);
