/* What a model should know of its surroundings. */
#pragma once

#include "client/mcp/session_table.h"

/*
 * The official client sends `server/discover` to a server that it then ends, and keeps the answer
 * for the next. So with `may_be_probe` there is no URL, since that server may pick other ports.
 */
void instructions_add(struct session_table *table, bool may_be_probe, struct buf *out);

/* The part that tools' descriptions repeat, since some hosts show a model no instructions. */
void instructions_add_for_tools(struct session_table *table, struct buf *out);
