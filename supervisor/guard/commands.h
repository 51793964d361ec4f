/* Follows a simple command through wrappers, shells and built-ins, to what it would really run. */
#pragma once

#include "supervisor/guard/scan.h"
#include "supervisor/guard/words.h"

/* `feeder` is the previous command in a pipe. Returns whether the command runs its input. */
bool commands_check(struct scan *scan, struct words words, struct words feeder);
