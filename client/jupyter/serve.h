/* cellar jupyter kernel: serves until it is shut down. Failures are reported here. */
#pragma once

#include "client/options.h"

bool serve(const struct options *options, const char *connection_file);
