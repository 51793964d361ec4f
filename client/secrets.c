#include "client/secrets.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

static size_t
name_length(const char *flag)
{
	size_t len = 0;

	while (isalnum((unsigned char)flag[len]) || flag[len] == '_')
		len++;
	return len;
}

/* For free(3). */
static char *
name_of(const char *flag)
{
	return xstrndup(flag, name_length(flag));
}

static bool
is_same_secret(const char *flag, const char *other)
{
	return strncmp(flag, other, name_length(flag) + strlen("@")) == 0;
}

bool
secrets_has_name(const struct strlist *flags, const char *name)
{
	size_t len = strcspn(name, "=");

	for (size_t i = 0; i < flags->count; i++)
		if (name_length(flags->items[i]) == len && strncmp(flags->items[i], name, len) == 0)
			return true;
	return false;
}

bool
secrets_check_usage(const struct options *options, struct buf *why)
{
	const struct strlist *flags = &options->repeated[FLAG_SECRET];
	const struct strlist *variables = &options->repeated[FLAG_ENV];

	for (size_t i = 0; i < flags->count; i++) {
		const char *flag = flags->items[i];
		size_t len = name_length(flag);

		if (len == 0 || isdigit((unsigned char)*flag) || flag[len] != '@' ||
		    !flag[len + 1] || !utf8_is_valid(flag))
			return fail(why, "--secret takes NAME@HOST, where NAME is your variable "
			                 "that has the value");
	}
	for (size_t i = 0; i < variables->count; i++)
		if (secrets_has_name(flags, variables->items[i]))
			return fail(why,
			            "--env %.*s contradicts --secret, which hides that variable",
			            (int)strcspn(variables->items[i], "="), variables->items[i]);
	return true;
}

static bool
is_value_of_a_variable(const char *text)
{
	for (char **entry = environ; *entry; entry++)
		if (strcmp(strchr(*entry, '=') ? strchr(*entry, '=') + 1 : "", text) == 0)
			return true;
	return false;
}

static bool
check_value(const char *name)
{
	const char *value = getenv(name);

	if (!value && is_value_of_a_variable(name))
		return complain("--secret takes a variable's name, not its value; leave out the $");
	if (!value || !*value)
		return complain("--secret %s: that variable is %s; export it with the value first",
		                name, value ? "empty" : "not set");
	return utf8_is_valid(value) ||
	       complain("--secret %s: the value is not UTF-8, which the protocol needs", name);
}

bool
secrets_check_values(const struct strlist *flags)
{
	bool ok = true;

	for (size_t i = 0; ok && i < flags->count; i++) {
		char *name = name_of(flags->items[i]);

		ok = check_value(name);
		free(name);
	}
	return ok;
}

char *
secrets_find_in(const struct strlist *flags, const char *text)
{
	for (size_t i = 0; i < flags->count; i++) {
		char *name = name_of(flags->items[i]);
		const char *value = getenv(name);

		if (value && *value && strstr(text, value))
			return name;
		free(name);
	}
	return NULL;
}

static void
put_secret(struct buf *request, const struct strlist *flags, const char *flag)
{
	char *name = name_of(flag);

	json_open(request, NULL, '{');
	json_put_string(request, "name", name);
	json_put_string(request, "value", getenv(name));
	json_open(request, "hosts", '[');
	for (size_t i = 0; i < flags->count; i++)
		if (is_same_secret(flag, flags->items[i]))
			json_put_string(request, NULL, strchr(flags->items[i], '@') + 1);
	json_close(request, ']');
	json_close(request, '}');
	free(name);
}

void
secrets_put(struct buf *request, const struct strlist *flags)
{
	if (flags->count == 0)
		return;
	json_open(request, "secrets", '[');
	for (size_t i = 0; i < flags->count; i++) {
		size_t first = 0;

		while (!is_same_secret(flags->items[i], flags->items[first]))
			first++;
		if (first == i)
			put_secret(request, flags, flags->items[i]);
	}
	json_close(request, ']');
}
