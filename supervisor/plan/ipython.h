/* What a template needs of the user's IPython folder. */
#pragma once

#include "supervisor/plan/planner.h"

/* Shows the settings and start-up files, but not the history, which may hold secrets. */
void ipython_show(struct planner *planner);
