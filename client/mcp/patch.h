/* A patch as a model reads it: without binary contents, and a piece at a time. No I/O. */
#pragma once

#include "protocol/json.h"

/*
 * Appends at most `max_chars` characters from that offset on, ending with a line where it can. If
 * that is not the end of the patch, appends to `notes` a line that says how to go on.
 */
void patch_add_piece(struct buf *out, const struct json *patch, size_t offset, size_t max_chars,
                     struct buf *notes);
