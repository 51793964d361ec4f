/*
 * Turns a cell's `display` and `clear_output` worker calls into frames. A display that is over a
 * limit becomes a frame with an `error` in place of its data.
 */
#pragma once

#include "supervisor/session/stream.h"

/* Writes the members of such a frame, for a call that did not parse. Fills the call's envelope. */
void displays_put_loss(struct buf *members, const struct stream *stream,
                       struct worker_call *worker_call, struct buf *why);
