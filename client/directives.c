#include "client/directives.h"

#include <ctype.h>
#include <string.h>

#include "common/macros.h"

static bool
is_only(const char *word, const char *code, size_t len)
{
	while (len > 0 && isspace((unsigned char)code[len - 1]))
		len--;
	for (; len > 0 && isspace((unsigned char)*code); len--)
		code++;
	return len == strlen(word) && memcmp(code, word, len) == 0;
}

bool
is_exit_command(const char *code, size_t len)
{
	static const char *const words[] = {"exit", "exit()", "quit", "quit()", "q()"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (is_only(words[i], code, len))
			return true;
	return false;
}
