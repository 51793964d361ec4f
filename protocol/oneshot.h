/*
 * The main loop of a program that serves one request. The program reads a JSON object from standard
 * input, to its end, and writes one line: {"ok":true,...} or
 * {"ok":false,"error":{"code","message"}}. The error has `errno` too if that is its cause.
 */
#pragma once

#include "protocol/errors.h"
#include "protocol/json.h"

#define ONESHOT_MAX_BYTES (256 * MIB)

struct oneshot {
	const struct json *request;
	void *context;
	struct buf reply; /* an open object, for json_write.h; dropped on failure */
	struct buf why;   /* the message of a failure */
	int cause;        /* the errno behind that failure, or 0 */
};

struct oneshot_field {
	const char *name;
	enum json_type type;
	bool is_optional; /* may be absent or null */
	bool may_hold_nul;
};

/* For a table of operations. */
/* clang-format off */
#define FIELDS(...) (const struct oneshot_field[]){__VA_ARGS__, {0}}
#define NEEDS(name, type) {name, JSON_##type, .is_optional = false}
#define TAKES(name, type) {name, JSON_##type, .is_optional = true}
/* clang-format on */

struct oneshot_op {
	const char *name; /* the request's "op" */
	enum error_code (*handle)(struct oneshot *call);
	/* Checked before `handle` runs. NULL, or a list that ends in a field without a name. */
	const struct oneshot_field *fields;
};

/* Returns the exit status: 0 if a reply was written, whatever the answer was. */
int oneshot_serve(const struct oneshot_op *ops, size_t count, void *context);

/* A string in the request, or NULL. */
const char *oneshot_string(const struct oneshot *call, const char *field);

/* Adds to `why`, and returns `code`. */
enum error_code oneshot_refuse(struct oneshot *call, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3);
