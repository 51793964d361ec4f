/* cellar jupyter install: writes the kernel specifications. Failures are reported here. */
#pragma once

#include "client/options.h"

bool install(const struct options *options);
