/* cellar docs add: files, and all that folders hold. */
#pragma once

#include "client/options.h"

/* Reports its own failures. One file's does not keep the others out. */
bool docs_add(const char *library, const struct options *options, char *const *paths);
