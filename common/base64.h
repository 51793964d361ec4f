/* Base64, as RFC 4648 has it, for programs that must start too quickly to load a library for it. */
#pragma once

#include "common/buf.h"

void base64_encode(struct buf *out, const char *data, size_t len);

/* Takes text with or without padding and line breaks. False if it has anything else. */
bool base64_decode(struct buf *out, const char *text, size_t len);
