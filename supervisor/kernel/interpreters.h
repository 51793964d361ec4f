/*
 * Finds, without running an interpreter, the paths from which it loads code as it starts. A
 * template starts outside the sandbox, so no cell of any kernel may change those paths.
 *
 * Paths are appended with each spelling that their links give them, since a workspace may hold any
 * of those links.
 */
#pragma once

#include "supervisor/kernel/template_key.h"

/*
 * Appends the program, its installation and, for Python, the folders that its .pth files add to the
 * import path, as an editable install does. Those folders may be missing. A missing program adds
 * nothing.
 */
void interpreter_paths(const char *program, const struct language *language, struct strlist *paths);

/* The same, and the folders that variables such as PYTHONPATH name and that exist. */
void interpreter_paths_of(const struct template_key *template_key, struct strlist *paths);

/* Appends the folders of PATH that exist below a workspace, since interpreters are sought there. */
void interpreter_search_paths(const char *workspace, struct strlist *paths);
