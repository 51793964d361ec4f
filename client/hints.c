#include "client/hints.h"

#include <string.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/path.h"
#include "common/strlist.h"
#include "protocol/secrets.h"

/* The cause of a failure is near the end of the output. */
#define EXAMINED_BYTES (16 * KIB)

static const char *const network_words[] = {
    "Network is unreachable", "Temporary failure in name resolution",
    "Could not resolve",      "Name or service not known",
    "Couldn't resolve host",  NULL};
static const char *const file_words[] = {"No such file or directory", "Permission denied",
                                         "Read-only file system", NULL};

static bool
mentions(const char *line, const char *const *words)
{
	for (; *words; words++)
		if (strstr(line, *words))
			return true;
	return false;
}

static void
once(bool *given, const char *path, const char *advice)
{
	if (!*given)
		notify("hint: %s%s", path, advice);
	*given = true;
}

/* The path of a file or, for a new file, of its folder. NULL if that does not exist. */
static char *
locate(const char *workspace, const char *name, bool may_be_new)
{
	char *path = path_absolute(workspace, name), *real = realpath(path, NULL);

	if (!real && may_be_new) {
		replace_string(&path, path_parent(path));
		real = realpath(path, NULL);
	}
	free(path);
	return real;
}

static void
consider_path(const char *workspace, const char *name, bool read_only)
{
	static bool said_secret, said_outside, said_read_only;
	char *real = *name ? locate(workspace, name, read_only) : NULL;

	if (!real)
		return;
	if (!path_is_within(real, workspace))
		once(&said_outside, name,
		     " is outside the workspace; --workspace DIR gives cells "
		     "another, and `read_only` in cellar.conf shows them more");
	else if (is_secret_path(name))
		once(&said_secret, name,
		     " has a secret's name, so it is hidden from cells; "
		     "`hide_secrets = false` in cellar.conf shows it");
	else if (read_only)
		once(&said_read_only, name,
		     " is on an interpreter's path or in `read_only`, so cells cannot change it; "
		     "after `pip install -e .` that holds for the project, unless its environment "
		     "is neither activated nor given by --python");
	free(real);
}

/* Programs name a file in quotes, or else between colons just before the cause. */
static void
consider_line(const char *workspace, const char *line)
{
	bool read_only = strstr(line, "Read-only"), quoted = strchr(line, '\'');
	struct strlist parts = {0};

	strlist_split(&parts, line, strlen(line), quoted ? '\'' : ':');
	for (size_t i = 1; i < parts.count; i++) {
		const char *name = parts.items[i];

		if (quoted && ends_with(parts.items[i - 1], " ") && name[0] != ':')
			consider_path(workspace, name, read_only);
		else if (!quoted && i + 1 < parts.count && mentions(parts.items[i + 1], file_words))
			consider_path(workspace, name + strspn(name, " "), read_only);
	}
	strlist_free(&parts);
}

/* With no network, only the session's own loopback is there to refuse a connection. */
static void
consider_network(const char *line)
{
	static bool said_network, said_refused;

	if (mentions(line, network_words))
		once(&said_network, "", "cells have no network; --network host gives them one");
	else if (strstr(line, "Connection refused"))
		once(&said_refused, "",
		     "nothing in this session listens there; the session has its own localhost, so "
		     "a server outside it needs --network host");
}

static void
consider_text(const struct session *session, const struct json *text)
{
	size_t len = MIN(json_length(text), EXAMINED_BYTES);
	struct strlist lines = {0};

	if (len == 0)
		return;
	strlist_split(&lines, json_string(text) + json_length(text) - len, len, '\n');
	for (size_t i = 0; i < lines.count; i++) {
		if (mentions(lines.items[i], file_words))
			consider_line(text_of(session->opened, "workspace"), lines.items[i]);
		else if (json_equals(json_get(session->opened, "network"), "none"))
			consider_network(lines.items[i]);
	}
	strlist_free(&lines);
}

void
hints_give(const struct session *session, const struct json *response)
{
	if (json_bool(json_get(response, "ok"), true) ||
	    json_equals(json_get(session->opened, "isolation"), "none"))
		return;
	consider_text(session, json_get(json_get(response, "error"), "message"));
	consider_text(session, json_get(response, "stderr"));
}
