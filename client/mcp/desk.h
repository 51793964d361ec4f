/*
 * The sessions that the model has named. To the supervisor each is unnamed and has a connection of
 * its own, made from the operator's flags alone: so no name reaches anyone else's session.
 */
#pragma once

#include "client/session.h"

#define MAX_MCP_SESSIONS 64

struct seat {
	char name[MAX_NAME_LENGTH + 1]; /* empty if the seat is free */
	struct session session;
};

struct desk {
	const struct options *options;
	char language[MAX_NAME_LENGTH + 1]; /* of the default session, which has that name */
	struct seat seats[MAX_MCP_SESSIONS];
};

/* Opens the default session, which proves the flags. Reports its own failure. */
bool desk_open(struct desk *desk, const struct options *options);
void desk_close(struct desk *desk);

/* The session of that name, or NULL. */
struct seat *desk_find(struct desk *desk, const char *name);

/* The same, opening it if need be. Either of `name` and `language` may be NULL. */
struct seat *desk_provide(struct desk *desk, const char *name, const char *language,
                          struct buf *why);

void desk_vacate(struct seat *seat);

/* Appends what a model should know of its surroundings. */
void desk_describe(struct desk *desk, struct buf *out);
