#include "worker/copy/names.h"

#include <stdio.h>
#include <string.h>

#include "common/utf8.h"
#include "worker/jobs.h"

#define SEPARATOR ", "
#define LONGEST_NAME 256

static bool
is_listed(const char *list, const char *name)
{
	size_t len = strlen(name);

	for (const char *at = list; (at = strstr(at, name)); at++)
		if ((at == list || at[-1] == ' ') && (!at[len] || at[len] == SEPARATOR[0]))
			return true;
	return false;
}

void
names_add(struct names *names, const char *name)
{
	size_t len = strlen(name), cut = len > LONGEST_NAME ? len - LONGEST_NAME : 0;
	char text[LONGEST_NAME + sizeof("...")];

	/* Keep the end of a long path, which is the most informative part. */
	len = snprintf(text, sizeof(text), "%s%s", cut ? "..." : "", name + cut);
	for (size_t at = 0; (at += utf8_valid_prefix(text + at, len - at)) < len;)
		text[at] = '?';
	if (len == 0 || is_listed(names->list, text))
		return;
	if (strlen(names->list) + sizeof(SEPARATOR) + len > sizeof(names->list))
		names_report(names);

	size_t used = strlen(names->list);
	snprintf(names->list + used, sizeof(names->list) - used, "%s%s", used ? SEPARATOR : "",
	         text);
}

void
names_report(struct names *names)
{
	char message[2 * sizeof(names->list)];

	if (!names->list[0])
		return;
	snprintf(message, sizeof(message), "%s%s%s", names->before, names->list, names->after);
	jobs_guard(names->kind, message);
	names->list[0] = '\0';
}
