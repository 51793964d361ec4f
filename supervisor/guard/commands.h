/* Follows a simple command through wrappers, shells and built-ins, to what it would really run. */
#pragma once

#include "supervisor/guard/scan.h"
#include "supervisor/guard/words.h"

/* `feeder` is the command that is piped into it. Returns whether it runs its standard input. */
bool commands_check(struct scan *scan, struct words words, struct words feeder);
