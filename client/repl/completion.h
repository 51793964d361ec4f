/* Tab completion. */
#pragma once

#include "client/session.h"

/*
 * Asks the kernel to complete `code`, whose end is the cursor. Appends to `addition` what all the
 * matches have in common, and gives the number of characters before the cursor that it replaces.
 * If that is no help it lists the matches, and sets *listed.
 */
size_t completion_find(struct session *session, const struct buf *code, struct buf *addition,
                       bool *listed);
