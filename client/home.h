/* Which home the user means: that of --home, or else the configuration's, or else the usual. */
#pragma once

#include "client/options.h"
#include "protocol/places.h"

bool home_find_places(const struct options *options, struct places *places, struct buf *why);

/* The same, and it reports a failure. */
bool home_require_places(const struct options *options, struct places *places);
