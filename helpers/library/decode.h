/* Turns a file's bytes into UTF-8 with \n for line ends. */
#pragma once

#include "common/buf.h"

/* From UTF-8, UTF-16 or Windows-1252. False if the bytes are not text. */
bool decode_text(const char *data, size_t len, struct buf *text);
