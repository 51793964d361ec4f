#include "common/random.h"

#include <unistd.h>

#include "common/log.h"

void
random_hex(char *out, size_t size)
{
	if (getentropy(out, size - 1) < 0)
		fatal("cannot get random bytes: %m");
	for (size_t i = 0; i < size - 1; i++)
		out[i] = "0123456789abcdef"[out[i] & 0xf];
	out[size - 1] = '\0';
}
