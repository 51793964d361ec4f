/* The sandbox's listeners, which the proxy has inherited: see protocol/proxy.h. */
#pragma once

#include "protocol/json.h"

/* Takes `start`'s `listeners`. */
bool listeners_start(const struct json *kinds, struct buf *why);

/* Reports the connections to ports with no listener that have not been reported yet. */
void listeners_report_resets(void);
