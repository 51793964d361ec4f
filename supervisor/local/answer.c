#include "supervisor/local/answer.h"

#include <string.h>

#include "protocol/caps.h"
#include "protocol/json_write.h"

#define MAX_NAME_CHARS 1000

void
answer_init(struct answer *answer, size_t max_chars, enum truncation truncation,
            size_t max_json_bytes)
{
	*answer = (struct answer){.max_json_bytes = max_json_bytes};
	capture_init(&answer->result.capture, max_chars, truncation);
	capture_init(&answer->traceback.capture, max_chars, truncation);
	capture_init(&answer->error_name.capture, MAX_NAME_CHARS, TRUNCATE_END);
	/* Wide enough that the capture's marker lies in the part that error_put() cuts out. */
	capture_init(&answer->error_message.capture, (size_t)4 * MAX_MESSAGE_CHARS,
	             TRUNCATE_MIDDLE);
}

static void
add_to_field(struct field *field, const struct record *record)
{
	struct buf scratch = {0};
	size_t len = record->len;
	const char *text = utf8_decode(&field->decoder, record->payload, &len, &scratch);

	field->given = true;
	capture_add(&field->capture, text, len);
	buf_free(&scratch);
}

static void
add_json(struct answer *answer, const struct record *record)
{
	answer->json_bytes += record->len;
	if (answer->json_bytes <= answer->max_json_bytes)
		buf_add(&answer->json, record->payload, record->len);
	else
		buf_free(&answer->json);
}

static void
put_clipped(struct buf *out, const char *key, const char *text, size_t len)
{
	len = utf8_valid_prefix(text, len);
	json_put_text(out, key, text, utf8_offset(text, len, MAX_GUARD_CHARS));
}

static bool
add_guard(struct answer *answer, const struct record *record)
{
	size_t kind_len = strnlen(record->payload, record->len);

	if (kind_len == record->len)
		return false;
	if (answer->guard_count == MAX_GUARDS)
		return true;
	answer->guard_count++;
	json_open(&answer->guards, NULL, '{');
	put_clipped(&answer->guards, "kind", record->payload, kind_len);
	put_clipped(&answer->guards, "message", record->payload + kind_len + 1,
	            record->len - kind_len - 1);
	json_close(&answer->guards, '}');
	return true;
}

void
answer_add_guard(struct answer *answer, const char *kind, const char *message)
{
	json_open(&answer->guards, NULL, '{');
	json_put_string(&answer->guards, "kind", kind);
	put_clipped(&answer->guards, "message", message, strlen(message));
	json_close(&answer->guards, '}');
}

void
answer_add_guards(struct answer *answer, const struct answer *other)
{
	if (answer->guards.len > 0 && other->guards.len > 0)
		buf_add_char(&answer->guards, ',');
	buf_add(&answer->guards, other->guards.data, other->guards.len);
}

bool
answer_take(struct answer *answer, const struct record *record)
{
	switch (record->tag) {
	case RECORD_RESULT:
		add_to_field(&answer->result, record);
		return true;
	case RECORD_ERROR_NAME:
		add_to_field(&answer->error_name, record);
		return true;
	case RECORD_ERROR_MESSAGE:
		add_to_field(&answer->error_message, record);
		return true;
	case RECORD_TRACEBACK:
		add_to_field(&answer->traceback, record);
		return true;
	case RECORD_RESULT_DATA:
	case RECORD_ANSWER:
		add_json(answer, record);
		return true;
	case RECORD_RESULT_METADATA:
		/*
		 * Metadata must fit in one record. Of several, the last is kept, and fails the JSON
		 * check.
		 */
		buf_truncate(&answer->metadata, 0);
		buf_add(&answer->metadata, record->payload, record->len);
		return true;
	case RECORD_GUARD:
		return add_guard(answer, record);
	default:
		return false;
	}
}

void
answer_free(struct answer *answer)
{
	capture_clear(&answer->result.capture);
	capture_clear(&answer->error_name.capture);
	capture_clear(&answer->error_message.capture);
	capture_clear(&answer->traceback.capture);
	buf_free(&answer->json);
	buf_free(&answer->metadata);
	buf_free(&answer->guards);
}
