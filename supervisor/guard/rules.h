/* The programs that can do catastrophic harm, and the arguments with which they do. */
#pragma once

#include "supervisor/guard/scan.h"
#include "supervisor/guard/words.h"

bool rules_cover(const char *name);
void rules_check(struct scan *scan, const char *name, struct words arguments);

/* For a command whose output is the names of files to remove. */
void rules_check_removal_of_output(struct scan *scan, struct words command);
