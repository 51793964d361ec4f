/*
 * Sets a notebook's parameters as papermill does: in a cell tagged `injected-parameters` after the
 * one tagged `parameters`, in place of any that an earlier run added. Failures are reported here.
 */
#pragma once

#include "client/run/parameters.h"
#include "client/run/plan.h"

/* Replaces the plan with one that has the new cell, and gives untyped parameters their types. */
bool inject_parameters(struct plan *plan, const char *path, struct parameters *parameters,
                       const char *language_name);
