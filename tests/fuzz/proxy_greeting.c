/* A tunnel's first bytes: what they have been found to be does not change as more arrive. */
#include "helpers/proxy/greeting.h"
#include "tests/fuzz/support/fuzz.h"

void
fuzz(const char *data, size_t len)
{
	char name[HOST_SIZE], early_name[HOST_SIZE], again[HOST_SIZE];
	size_t part = choose_below(len + 1);
	enum greeting whole = greeting_read(data, len, name);
	enum greeting early = greeting_read(data, part, early_name);

	REQUIRE(early == GREETING_UNFINISHED || early == whole);
	REQUIRE(early != GREETING_TLS || strcmp(name, early_name) == 0);
	if (whole == GREETING_TLS && *name)
		REQUIRE(host_normalise(name, strlen(name), again) && strcmp(name, again) == 0);
}
