/*
 * What the proxy writes for a request is one valid request, for the host that was judged, however
 * the input is cut up. Only the secret's host gets its value.
 */
#include "tests/fuzz/support/http.h"

static void
check_output(const struct destination *destination, struct buf *out, struct buf *plain)
{
	struct destination again = *destination;
	struct message message = {0};
	struct problem problem;
	const char *path;

	read_again(&message, HTTP_REQUEST, out, plain);
	again.is_fixed = true;
	REQUIRE(out->len == 0 && message_count(&message, "Host") == 1);
	REQUIRE(destination_follow(&again, &message, &path, &problem));
	message_reset(&message, HTTP_REQUEST);
}

static void
pass(const char *data, size_t len, struct destination destination, bool in_pieces,
     struct buf *plain)
{
	bool knows_value = memmem(data, len, "hunter", strlen("hunter"));
	struct exchange exchange = {0};
	struct buf in = {0}, out = {0};
	enum step step = STEP_WAITING;
	struct problem problem;

	exchange_reset(&exchange);
	exchange.destination = &destination;
	while (step == STEP_WAITING && len > 0) {
		take_input(&data, &len, in_pieces, &in);
		step = message_read_head(&exchange.request, &in);
	}
	if (step == STEP_DONE &&
	    destination_follow(&destination, &exchange.request, &exchange.path, &problem) &&
	    exchange.request.parser.method != HTTP_CONNECT &&
	    exchange_begin(&exchange, &out, &problem)) {
		do {
			take_input(&data, &len, in_pieces, &in);
			step = exchange_pass_request(&exchange, &in, len == 0, &out, &problem);
		} while (step == STEP_WAITING);
		REQUIRE(!has_value(&out) || knows_value ||
		        strcmp(ENDPOINT_TEXT(&destination.target), SECRETS_HOST) == 0);
		while (exchange_take_notice(&exchange, &problem))
			REQUIRE(knows_value || !strstr(problem.message, VALUE));
		if (step == STEP_DONE)
			check_output(&destination, &out, plain);
	}
	exchange_reset(&exchange);
	buf_free(&in);
	buf_free(&out);
}

void
fuzz(const char *data, size_t len)
{
	static const struct destination destinations[] = {
	    {.is_fixed = false}, {{"api.test", 8}, "api.test", .is_fixed = true}};

	load_secret();
	for (size_t i = 0; i < COUNT_OF(destinations); i++) {
		struct buf whole = {0}, cut = {0};

		pass(data, len, destinations[i], false, &whole);
		pass(data, len, destinations[i], true, &cut);
		REQUIRE(same_bytes(&whole, &cut));
		buf_free(&whole);
		buf_free(&cut);
	}
}
