/*
 * What a client may send: each type of frame, and the fields that it takes. After
 * request_check(), a handler may trust each field's type and range. An optional field that is
 * null counts as absent.
 */
#pragma once

#include "protocol/errors.h"
#include "protocol/json.h"

#define MAX_REQUEST_VALUES 100000
#define MAX_NAME_LENGTH 64
#define MAX_NAMED_PATHS 256
#define MAX_SECONDS 1000000000
#define MAX_MEMORY_MB 1000000000
#define MAX_CELL_COUNT 10000000
#define MAX_PARENT_BYTES (64 * KIB)
#define MAX_TERMINAL_SIZE 10000
#define DEFAULT_ROWS 24
#define DEFAULT_COLS 80

struct request_schema {
	const char *name;
	const struct request_field *fields;
	const char *one_of[2]; /* fields that exclude each other, or NULL */
	bool needs_one;
	bool is_answer; /* to the supervisor's question: has no id, and gets no response */
};

/* Ends with a row whose name is NULL. */
extern const struct request_schema request_schemas[];

/* NULL for an unknown name. */
const struct request_schema *request_schema_find(const char *name);

/* Finds the type of a frame. Anything but ERROR_NONE comes with its cause in `why`. */
enum error_code request_identify(const struct json *frame, const struct request_schema **schema,
                                 struct buf *why);

/* Checks every field but `type` and `id`. */
bool request_check(const struct json *frame, const struct request_schema *schema, struct buf *why);

/* The number of a signal such as "SIGINT", or 0. */
int signal_named(const char *name);

/* Whether the text can name a session or a kernel. */
bool is_valid_name(const char *name);
#define NAME_RULE "1 to 64 letters, digits, \"_\", \".\" or \"-\", not starting with \".\" or \"-\""
