/* The cells typed before, in one file per language. A failure to save them is only a notice. */
#pragma once

#include <histedit.h>

#include "client/options.h"

History *history_open(const struct options *options, const char *language);

/* Appends at once, so that concurrent REPLs do not overwrite each other's cells. */
void history_remember(const char *cell);

void history_close(void);
