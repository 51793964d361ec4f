#include "common/alloc.h"

#include <stdio.h>
#include <string.h>

#include "common/log.h"

static void *
checked(void *memory)
{
	if (!memory)
		fatal("out of memory");
	return memory;
}

void *
xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

void *
xreallocarray(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, count ? count : 1, size));
}

/* Doubles whenever the count is a power of two. */
void *
xgrow(void *array, size_t count, size_t size)
{
	return array && count & (count - 1) ? array : xreallocarray(array, 2 * count + 2, size);
}

char *
xstrdup(const char *text)
{
	return text ? checked(strdup(text)) : NULL;
}

char *
xstrndup(const char *text, size_t len)
{
	return checked(strndup(text, len));
}

char *
xvasprintf(const char *format, va_list args)
{
	char *text;

	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *
xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}

void
replace_string(char **slot, char *text)
{
	free(*slot);
	*slot = text;
}
