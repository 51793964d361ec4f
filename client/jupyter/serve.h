/* cellar jupyter kernel: serves until it is told to leave. Failures are reported here. */
#pragma once

#include "client/options.h"

bool serve(const struct options *options, const char *connection_file);
