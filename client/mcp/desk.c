#include "client/mcp/desk.h"

#include <stdio.h>
#include <string.h>

#include "client/console.h"
#include "client/languages.h"

static const char *
language_of(const struct seat *seat)
{
	return text_of(seat->session.opened, "language");
}

/* A NULL language is that of the flags. */
static bool
open_session(const struct desk *desk, struct seat *seat, const char *language)
{
	if (!session_open(&seat->session, desk->options,
	                  &(struct session_wishes){.kernel = language, .unhurried = true}))
		return false;
	/* It never expires, but a model's cell is not to run for ever by default. */
	if (!desk->options->flags[FLAG_TIMEOUT])
		seat->session.timeout = -1;
	return true;
}

bool
desk_open(struct desk *desk, const struct options *options)
{
	struct seat *seat = &desk->seats[0];

	*desk = (struct desk){.options = options};
	if (!open_session(desk, seat, NULL))
		return false;
	snprintf(desk->language, sizeof(desk->language), "%s", language_of(seat));
	snprintf(seat->name, sizeof(seat->name), "%s", desk->language);
	return true;
}

void
desk_vacate(struct seat *seat)
{
	session_leave(&seat->session);
	seat->name[0] = '\0';
}

void
desk_close(struct desk *desk)
{
	for (size_t i = 0; i < MAX_MCP_SESSIONS; i++)
		if (desk->seats[i].name[0])
			desk_vacate(&desk->seats[i]);
}

struct seat *
desk_find(struct desk *desk, const char *name)
{
	for (size_t i = 0; i < MAX_MCP_SESSIONS; i++)
		if (strcmp(desk->seats[i].name, name) == 0)
			return &desk->seats[i];
	return NULL;
}

static struct seat *
add(struct desk *desk, const char *name, const char *language, struct buf *why)
{
	struct seat *seat = desk_find(desk, "");
	bool ok;

	/* That kernel may be confined, or on another machine, in a way that the others are not. */
	if (desk->options->flags[FLAG_KERNEL] && strcmp(language, desk->language) != 0) {
		ok = fail(why, "this server runs only %s", desk->language);
	} else if (!seat) {
		ok = fail(why, "there are %d sessions, which is the limit; use one of them",
		          MAX_MCP_SESSIONS);
	} else {
		console_divert(why);
		ok = open_session(desk, seat, language);
		console_divert(NULL);
	}
	if (!ok)
		return NULL;
	snprintf(seat->name, sizeof(seat->name), "%s", name);
	return seat;
}

struct seat *
desk_provide(struct desk *desk, const char *name, const char *language, struct buf *why)
{
	if (!name)
		name = language ? language : desk->language;

	struct seat *seat = desk_find(desk, name);
	const char *own = seat ? language_of(seat) : language_named(name) ? name : NULL;

	if (own && language && strcmp(own, language) != 0) {
		fail(why, "the session %s runs %s; for %s, name another", name, own, language);
		return NULL;
	}
	return seat ? seat : add(desk, name, own ?: language ?: desk->language, why);
}

void
desk_describe(struct desk *desk, struct buf *out)
{
	const struct seat *seat = desk_find(desk, desk->language);

	buf_printf(out, "Cellar runs code in persistent notebook sessions, %s %s.",
	           desk->options->flags[FLAG_KERNEL] ? "all in" : "by default in", desk->language);
	if (desk->options->flags[FLAG_NO_PROTECT])
		buf_add_string(out, " The user has turned protection off: undo does not work, and "
		                    "a crash loses the variables.");
	if (!seat)
		return;
	const struct json *opened = seat->session.opened;

	buf_printf(out, " The workspace is %s.", text_of(opened, "workspace"));
	if (json_is_given(json_get(opened, "documents")))
		buf_printf(out,
		           " The user's documents are in %s, a folder for each; Python has "
		           "`await search(query, limit=10)` and `await list_documents()`.",
		           text_of(json_get(opened, "documents"), "path"));
	if (!json_equals(json_get(opened, "isolation"), "none"))
		buf_printf(
		    out, " Cells are in a sandbox, %s the network. Only the user can change that.",
		    json_equals(json_get(opened, "network"), "host") ? "with" : "without");
}
