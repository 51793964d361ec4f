/*
 * The sessions that the model has named. To the supervisor each is unnamed, and made from the
 * operator's flags alone: so no name reaches anyone else's session. All are on one connection, and
 * where the supervisor allows it, in one sandbox.
 */
#pragma once

#include "client/open_request.h"

#define MAX_MCP_SESSIONS 64

struct table_entry {
	char name[MAX_NAME_LENGTH + 1]; /* empty if the entry is free */
	struct session_table *table;
	struct open_request asked;
	struct json *opened;
	int64_t generation;
};

struct session_table {
	const struct options *options;
	struct connection connection;
	bool is_connected;
	void (*take_frame)(struct connection *, const struct json *); /* while a session opens */

	char language[MAX_NAME_LENGTH + 1];    /* of the default session, which has that name */
	bool is_shared;                        /* whether the sessions have one sandbox */
	char last_to_run[MAX_NAME_LENGTH + 1]; /* the session of the latest foreground cell */
	struct table_entry entries[MAX_MCP_SESSIONS];

	/* What was said as sessions were opened. The model has had the first `told` lines. */
	struct strlist notices;
	size_t told;
	struct strlist ports; /* the notices on --publish, for the first sandbox */
};

/*
 * Opens the default session, which also tests the flags. Set `options` and `take_frame` first, and
 * close the table either way. Reports its own failure.
 */
bool session_table_open(struct session_table *table);
void session_table_close(struct session_table *table);

/* Drops the connection and every session. The next session to be opened connects again. */
void session_table_disconnect(struct session_table *table);

/* The session of that name, or NULL. */
struct table_entry *session_table_find(struct session_table *table, const char *name);

/* The same, but opens the session if need be. `name` and `language` may each be NULL. */
struct table_entry *session_table_find_or_open(struct session_table *table, const char *name,
                                               const char *language, struct buf *why);

/* connection_begin(), for a request about this session. */
struct buf *session_table_begin(struct table_entry *entry, const char *type);

/* A new id for a run, SESSION/NUMBER, for free(3). */
char *session_table_name_run(const struct table_entry *entry);

/* For a session whose files are not tracked: the cause, and the remedy. */
const char *session_table_why_untracked(const struct session_table *table);

/* Appends, each in brackets, the notices that the model has not had. */
void session_table_tell(struct session_table *table, struct buf *notes);
