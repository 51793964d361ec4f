/* The kinds of value that a request's fields take. Private to the table in requests.c. */
#pragma once

#include "protocol/requests.h"

enum field_kind {
	TEXT,
	NAME,
	LABEL,
	PATH,
	PATHS,
	CHOICE,
	FLAG,
	FLAG_OR_AUTO,
	SECONDS,
	INTEGER,
	FUNCTIONS,
	DOCUMENTS,
	ANYTHING,
	OBJECT,
	PARENT,
	TEXTS,
	COMMAND,
	WORDS,
	TERMINAL,
	SIGNAL,
	ENVIRONMENT
};

struct request_field {
	const char *name;
	enum field_kind kind;
	bool required;
	int64_t least, most;    /* of an INTEGER */
	const char *choices[4]; /* of a CHOICE */
};

/* clang-format off */
#define SIZE(name, ...) {name, INTEGER, .least = 1, .most = MAX_TERMINAL_SIZE, __VA_ARGS__}
/* clang-format on */

/* Whether the value is valid UTF-8 without NUL. */
bool request_is_c_string(const struct json *value);

/* For a value that is given. */
bool request_field_check(const struct request_field *field, const struct json *value,
                         struct buf *why);
