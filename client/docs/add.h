/* cellar docs add: files, and all that folders hold. */
#pragma once

#include "client/options.h"

/* Reports its own failures. A file that fails does not stop the others. */
bool docs_add(const char *library, const struct options *options, char *const *paths);
