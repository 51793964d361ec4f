/* The name server's answers are valid, and an address leads back to the name that was asked for. */
#include <arpa/nameser.h>
#include <netinet/in.h>

#include "helpers/proxy/names.h"
#include "tests/fuzz/support/fuzz.h"

static void
check_answer(const struct buf *answer)
{
	char asked[HOST_SIZE], found[HOST_SIZE];
	ns_msg message;
	ns_rr record;

	REQUIRE(ns_initparse((const unsigned char *)answer->data, (int)answer->len, &message) == 0);
	if (ns_parserr(&message, ns_s_an, 0, &record) < 0)
		return;
	uint32_t address = ns_get32(record.rdata);

	REQUIRE(host_normalise(record.name, strlen(record.name), asked) && address >> 24 == 127);
	REQUIRE(address == INADDR_LOOPBACK ||
	        (names_find(address, found) && strcmp(asked, found) == 0));
}

void
fuzz(const char *data, size_t len)
{
	struct buf answer = {0};

	names_answer(data, len, &answer);
	if (answer.len > 0) {
		REQUIRE(answer.len <= NS_PACKETSZ && memcmp(answer.data, data, 2) == 0);
		check_answer(&answer);
	}
	buf_free(&answer);
}
