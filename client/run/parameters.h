/*
 * `cellar run -p NAME=VALUE`. As papermill does, it adds a cell tagged `injected-parameters` after
 * the one tagged `parameters`, in place of any that an earlier run added.
 */
#pragma once

#include "client/run/plan.h"
#include "common/strlist.h"

bool parameters_check(const struct strlist *parameters, struct buf *why);

/* Replaces a notebook's plan with a plan that has the injected cell. Failures are reported here. */
bool parameters_inject(struct plan *plan, const char *path, const struct strlist *parameters,
                       const char *language_name);
