/* The sandbox's listeners, which the proxy has inherited: see protocol/proxy.h. */
#pragma once

#include "protocol/json.h"

/* Takes `start`'s `listeners`. */
bool listeners_start(const struct json *kinds, struct buf *why);
