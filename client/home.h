/* Finds the home: from --home, or else from the configuration, or else the default. */
#pragma once

#include "client/options.h"
#include "protocol/places.h"

bool home_find_places(const struct options *options, struct places *places, struct buf *why);

/* The same, but reports a failure. */
bool home_require_places(const struct options *options, struct places *places);
