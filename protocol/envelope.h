/*
 * Finds the fields that identify a frame, in constant memory, from text in any chunks. The text is
 * not validated, so that an oversized or malformed line can still be answered by its id. Only
 * members of the outermost object count, and only the first member with each key.
 */
#pragma once

#include "protocol/caps.h"
#include "protocol/json.h"

enum envelope_field {
	ENVELOPE_ID,
	ENVELOPE_TYPE,
	ENVELOPE_CALL,
	ENVELOPE_DISPLAY_ID,
	ENVELOPE_UPDATE,
	ENVELOPE_FIELDS
};

/* The longest way to write the longest id, with its quotes. */
#define ENVELOPE_MAX_TOKEN (MAX_ID_BYTES * MAX_BYTES_PER_CHAR + 2)

/* Starts as all zeros. */
struct envelope {
	struct buf values[ENVELOPE_FIELDS]; /* as they were written; empty if not found */

	struct buf token; /* the key or value being read */
	size_t depth;
	int wanted; /* 1 + the field whose key was read last, or 0 */
	bool in_string, escaped, after_colon, finished;
};

void envelope_scan(struct envelope *envelope, const char *text, size_t len);

/* A field's value, for json_free(); NULL if it is absent or is not JSON. */
struct json *envelope_parse(const struct envelope *envelope, enum envelope_field field);

/* The id as it was written, or "null" if there is no valid id. */
const char *envelope_id(struct envelope *envelope);

void envelope_reset(struct envelope *envelope);
void envelope_free(struct envelope *envelope);
