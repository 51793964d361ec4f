/* Whether a terminal's bash would run a text, ask for more of it, or reject it. */
#pragma once

#include <stddef.h>

/* "complete", "incomplete" or "invalid", by bash's own parser and the session's aliases. */
const char *completeness_status(const char *text, size_t len);
