/* What a worker says about one job, gathered from its records within fixed bounds. */
#pragma once

#include "common/utf8.h"
#include "protocol/capture.h"
#include "protocol/channel.h"
#include "protocol/errors.h"

#define MAX_GUARDS 16
#define MAX_GUARD_CHARS 1000

/* A text that comes in pieces, which may be any bytes. */
struct field {
	bool given;
	struct capture capture;
	struct utf8_decoder decoder;
};

struct answer {
	struct field result, error_name, error_message, traceback;

	struct buf metadata;
	/* A cell's result_data, or a query's fields. Past `max_json_bytes` it is only measured. */
	struct buf json;
	size_t json_bytes, max_json_bytes;

	struct buf guards; /* JSON objects, with commas between them */
	unsigned guard_count;
};

void answer_init(struct answer *answer, size_t max_chars, enum truncation truncation,
                 size_t max_json_bytes);

/* False for a record that is no part of an answer. */
bool answer_take(struct answer *answer, const struct record *record);

void answer_add_guard(struct answer *answer, const char *kind, const char *message);

/* Adds those of another answer. */
void answer_add_guards(struct answer *answer, const struct answer *other);

void answer_free(struct answer *answer);
