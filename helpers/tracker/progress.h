/* Tells the supervisor how a long request is getting on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Call as a request begins and ends. Between requests nothing is sent. */
void progress_enable(bool is_enabled);

/* Sends "ACTIVITY: DONE of TOTAL files", if it is time to. A `total` of 0 is unknown. */
void progress_report(const char *activity, size_t done, size_t total);
