/* What a session's network needs of the host, and the variables that tell cells of it. */
#pragma once

#include "supervisor/plan/planner.h"

void network_prepare(struct planner *planner);

/*
 * Adds `variables` for the proxy or a download: the user's own proxy and certificates. They decide
 * where connections go and whom they trust, so with grants a client's `inherit` does not count.
 */
void network_put_user_variables(struct buf *out, const struct access *access);
