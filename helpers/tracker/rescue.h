/*
 * What a person saves while a long cell runs counts as that cell's change, and an undo takes it
 * back. So that nothing is lost that way, the files that such an undo replaces are first copied
 * aside.
 */
#pragma once

#include "helpers/tracker/edits.h"

/*
 * Copies the kept sources that the edits replace into a new folder, which takes the place of
 * *folder. False if there are none, or they cannot all be copied.
 */
bool rescue_replaced(const struct editing *editing, char **folder);

/* Has *folder removed, unless it is NULL, and makes it NULL. */
void rescue_discard(char **folder);
