/* CommonMark with tables, as items. Their text has no markup, but for a table's bars. */
#pragma once

#include "helpers/library/outline.h"

/* `text` ends in a NUL. False past MAX_ITEMS, or if links expand the text past its limit. */
bool markdown_outline(const char *text, size_t len, struct outline *outline);
