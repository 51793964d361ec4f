/* How `exec` and `attach` print a cell: as it runs, or at its end for --json and --text. */
#pragma once

#include "client/cell.h"

bool outcome_check_flags(const struct options *options, struct buf *why);
const struct cell_sink *outcome_sink(const struct options *options);

/* Prints what the sink has not, and returns the exit status. The response may be NULL. */
int outcome_show(const struct options *options, const struct json *response);
