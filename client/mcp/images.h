/* Tells which bytes a model can look at. One bad image could make its host refuse a whole reply. */
#pragma once

#include "common/buf.h"

/* The MIME type that the first bytes show: PNG, JPEG, GIF or WebP. Otherwise NULL. */
const char *image_type(const struct buf *bytes);
