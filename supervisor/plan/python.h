/* What is particular to Python: virtual environments, and the folders that packages add. */
#pragma once

#include "supervisor/plan/planner.h"

/* `folder` is where the program was named, and `file` where its links end. */
void python_show(struct planner *planner, const struct route *folder, const struct route *file);

/*
 * Makes a Python the one that commands find, in the template's variables. If cells cannot write its
 * virtual environment, pip installs into the session's home.
 */
void python_activate(struct planner *planner, const char *program, bool serves_other_language);
