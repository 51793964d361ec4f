/* What a model should know of its surroundings. */
#pragma once

#include "client/mcp/session_table.h"

void instructions_add(struct session_table *table, struct buf *out);

/* The part that tools' descriptions repeat, since some hosts show a model no instructions. */
void instructions_add_for_tools(struct session_table *table, struct buf *out);
