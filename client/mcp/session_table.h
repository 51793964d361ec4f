/*
 * The sessions that the model has named. To the supervisor each is unnamed and has a connection of
 * its own, made from the operator's flags alone: so no name reaches anyone else's session.
 */
#pragma once

#include "client/session.h"

#define MAX_MCP_SESSIONS 64

struct table_entry {
	char name[MAX_NAME_LENGTH + 1]; /* empty if the entry is free */
	struct session session;
};

struct session_table {
	const struct options *options;
	char language[MAX_NAME_LENGTH + 1]; /* of the default session, which has that name */
	struct table_entry entries[MAX_MCP_SESSIONS];
};

/* Opens the default session, which also tests the flags. Reports its own failure. */
bool session_table_open(struct session_table *table, const struct options *options);
void session_table_close(struct session_table *table);

/* The session of that name, or NULL. */
struct table_entry *session_table_find(struct session_table *table, const char *name);

/* The same, but opens the session if need be. `name` and `language` may each be NULL. */
struct table_entry *session_table_find_or_open(struct session_table *table, const char *name,
                                               const char *language, struct buf *why);

void session_table_remove(struct table_entry *entry);

/* Appends what a model should know of its surroundings. */
void session_table_describe(struct session_table *table, struct buf *out);
