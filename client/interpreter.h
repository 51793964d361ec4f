/* Which Python the user means. Paths are absolute and for free(3), with their links kept. */
#pragma once

#include <stdbool.h>

/* Takes a path, a name on PATH or an environment's folder. NULL if there is no such program. */
char *interpreter_find(const char *word);

/* The interpreter of the activated virtual or conda environment, or NULL. */
char *interpreter_activated(void);

/* Removes activated environments from this process's variables. Failure is false, with errno. */
bool interpreter_deactivate(void);
