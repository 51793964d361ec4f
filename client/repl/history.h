/* The cells typed before, in one file per language. Failing to keep them is only a notice. */
#pragma once

#include <histedit.h>

#include "client/options.h"

History *history_open(const struct options *options, const char *language);

/* Appends at once, so that sessions side by side keep each other's cells. */
void history_remember(const char *cell);

void history_close(void);
