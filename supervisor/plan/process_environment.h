/* The variables of a spawned process: those that a new kernel would give to its subprocesses. */
#pragma once

#include "supervisor/plan/plan.h"

/* `own` has the session's variables that are not in the plan. */
void process_environment(const struct plan *plan, const struct launch *launch,
                         const char *interpreter, bool has_terminal, const struct strlist *own,
                         struct strlist *env);
