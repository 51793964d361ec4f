/* The answer to `inspect`: the variables, functions and aliases that are the user's own. */
#pragma once

#include "common/buf.h"

/* Adds the member "variables" to an open JSON object. */
void variables_put(struct buf *out);
