/* The rows that `sessions` and `status` give. */
#pragma once

#include "common/buf.h"

void listing_put(struct buf *out, const char *key);
