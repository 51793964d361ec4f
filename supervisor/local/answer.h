/* A job's result, error and guards, collected from the worker's records within fixed bounds. */
#pragma once

#include "common/utf8.h"
#include "protocol/capture.h"
#include "protocol/channel.h"
#include "protocol/errors.h"

#define MAX_GUARDS 16
#define MAX_GUARD_CHARS 1000

/* A text that arrives in pieces. Bytes that are not UTF-8 become U+FFFD. */
struct field {
	bool given;
	struct capture capture;
	struct utf8_decoder decoder;
};

struct answer {
	struct field result, error_name, error_message, traceback;

	struct buf metadata;
	/* A cell's result_data, or a query's fields. Past `max_json_bytes`, only counted. */
	struct buf json;
	size_t json_bytes, max_json_bytes;

	struct buf guards; /* JSON objects, with commas between them */
	unsigned guard_count;
};

void answer_init(struct answer *answer, size_t max_chars, enum truncation truncation,
                 size_t max_json_bytes);

/* False if the record is malformed, or does not belong in an answer. */
bool answer_take(struct answer *answer, const struct record *record);

void answer_add_guard(struct answer *answer, const char *kind, const char *message);

/* Appends the other answer's guards. */
void answer_add_guards(struct answer *answer, const struct answer *other);

void answer_free(struct answer *answer);
