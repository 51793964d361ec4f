/* A worker's records make one bounded, well-formed answer, however bytes and texts are cut up. */
#include "protocol/json_write.h"
#include "supervisor/local/answer.h"
#include "tests/fuzz/support/fuzz.h"

#define MAX_CHARS 50
#define MAX_JSON_BYTES 200

static bool
take_in_pieces(struct answer *answer, struct record record)
{
	if (record.tag == RECORD_GUARD || record.len == 0)
		return answer_take(answer, &record);
	for (size_t at = 0, piece; at < record.len; at += piece) {
		piece = choose_piece(record.len - at);
		if (!answer_take(answer, &(struct record){record.tag, record.payload + at, piece}))
			return false;
	}
	return true;
}

/* False after a record that the supervisor would end the worker for. */
static bool
take_records(struct answer *answer, struct buf *in, bool in_pieces)
{
	enum record_status status;
	struct record record;

	while ((status = record_peek(in, CHANNEL_MAX_PAYLOAD, &record)) == RECORD_WHOLE) {
		REQUIRE(record.payload + record.len <= in->data + in->len);
		if (!(in_pieces ? take_in_pieces(answer, record) : answer_take(answer, &record)))
			return false;
		REQUIRE(answer->json.len <= MAX_JSON_BYTES && answer->guard_count <= MAX_GUARDS);
		REQUIRE(answer->result.capture.tail.text.len <= 2 * 4 * MAX_CHARS);
		buf_consume(in, sizeof(struct record_header) + record.len);
	}
	return status == RECORD_PARTIAL;
}

static void
put_answer(struct buf *out, struct answer *answer)
{
	struct field *fields[] = {&answer->result, &answer->error_name, &answer->error_message,
	                          &answer->traceback};
	struct buf why = {0};

	json_open(out, NULL, '[');
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		json_put_bool(out, NULL, fields[i]->given);
		capture_put(&fields[i]->capture, out, NULL);
	}
	json_put_integer(out, NULL, answer->json_bytes);
	json_open(out, NULL, '[');
	buf_add(out, answer->guards.data, answer->guards.len);
	json_close(out, ']');
	json_close(out, ']');
	json_free(require_json(out));
	if (answer->json.len > 0 && json_check_object(&answer->json, &why))
		buf_add(out, answer->json.data, answer->json.len);
	/* A newline would let a cell end its response, and write frames of its own. */
	REQUIRE(is_utf8(out) && !memchr(out->data, '\n', out->len));
	buf_free(&why);
}

static bool
gather(const char *data, size_t len, bool in_pieces, struct buf *out)
{
	struct answer answer;
	struct buf in = {0};
	bool ok = true;

	answer_init(&answer, MAX_CHARS, TRUNCATE_MIDDLE, MAX_JSON_BYTES);
	for (size_t at = 0, piece; ok && at < len; at += piece) {
		piece = in_pieces ? choose_piece(len - at) : len;
		buf_add(&in, data + at, piece);
		ok = take_records(&answer, &in, in_pieces);
	}
	put_answer(out, &answer);
	answer_free(&answer);
	buf_free(&in);
	return ok;
}

void
fuzz(const char *data, size_t len)
{
	struct buf whole = {0}, pieced = {0};

	REQUIRE(gather(data, len, false, &whole) == gather(data, len, true, &pieced));
	REQUIRE(same_bytes(&whole, &pieced));
	buf_free(&whole);
	buf_free(&pieced);
}
