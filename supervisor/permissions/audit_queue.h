/*
 * The way to the audit program. Records that come while it is writing go to it together, in order,
 * since the wait for the disk costs the same for many as for one.
 */
#pragma once

#include "supervisor/base/helper_call.h"

/* Takes over `record`, a JSON object. `done` is called from the loop, with the program's reply. */
void audit_queue_append(struct buf *record, reply_callback *done, void *context);

/* Runs the program at once, for any other request. */
void audit_queue_bypass(const struct buf *request, reply_callback *done, void *context);
