/*
 * What the proxy writes for a response, or for the WebSocket frames after it, is valid and lacks
 * the secret's value, however the input is cut up.
 */
#include "tests/fuzz/support/http.h"

#define REQUEST "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"

static void
begin(struct exchange *exchange)
{
	static const struct destination api = {{"api.test", 8}, "api.test", .is_fixed = true};
	struct buf in = {0}, out = {0};
	struct problem problem;

	exchange_reset(exchange);
	buf_add_string(&in, REQUEST);
	exchange->destination = &api;
	exchange->path = "/";
	REQUIRE(message_read_head(&exchange->request, &in) == STEP_DONE &&
	        exchange_begin(exchange, &out, &problem) &&
	        exchange_pass_request(exchange, &in, false, &out, &problem) == STEP_DONE);
	buf_free(&in);
	buf_free(&out);
}

/* The input is too short for a frame with the longest kind of size. */
static void
check_frames(struct buf *out, struct buf *plain)
{
	struct buf message = {0};

	while (out->len > 0) {
		const uint8_t *head = (const uint8_t *)out->data;
		size_t head_len = head[1] == 126 ? 4 : 2;
		size_t size = head[1] == 126 ? (size_t)(head[2] << 8 | head[3]) : head[1];

		REQUIRE(head[1] <= 126 && head_len + size <= out->len);
		struct buf payload = {out->data + head_len, .len = size};

		if (!(head[0] & 0x08))
			buf_add(&message, payload.data, size);
		REQUIRE(!has_value(&payload) && !has_value(&message));
		if ((head[0] & 0x88) == 0x80)
			buf_clear(&message);
		buf_add(plain, head, head_len + size);
		buf_consume(out, head_len + size);
	}
	buf_free(&message);
}

static void
pass(const char *data, size_t len, bool in_pieces, struct buf *plain)
{
	struct exchange exchange = {0};
	struct message again = {0};
	struct buf in = {0}, out = {0};
	enum step step;
	struct problem problem;

	begin(&exchange);
	do {
		take_input(&data, &len, in_pieces, &in);
		step = exchange_pass_response(&exchange, &in, len == 0, &out, &problem);
	} while (step == STEP_WAITING);
	REQUIRE(!has_value(&out) && (step == STEP_DONE || !strstr(problem.message, VALUE)));
	while (step == STEP_DONE && out.len > 0)
		read_again(&again, HTTP_RESPONSE, &out, plain);
	REQUIRE(!has_value(plain));
	if (step == STEP_DONE && exchange.is_upgraded) {
		while (exchange_pass_upgraded(&exchange, &in, &out, &problem) && len > 0)
			take_input(&data, &len, in_pieces, &in);
		check_frames(&out, plain);
	}
	message_reset(&again, HTTP_RESPONSE);
	exchange_reset(&exchange);
	buf_free(&in);
	buf_free(&out);
}

void
fuzz(const char *data, size_t len)
{
	struct buf whole = {0}, cut = {0};

	load_secret();
	len = MIN(len, UINT16_MAX);
	pass(data, len, false, &whole);
	pass(data, len, true, &cut);
	REQUIRE(same_bytes(&whole, &cut));
	buf_free(&whole);
	buf_free(&cut);
}
