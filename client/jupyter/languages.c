#include "client/jupyter/languages.h"

#include <string.h>

const struct language languages[LANGUAGES] = {
    {"python", "python", "Python", "text/x-python", ".py", "ipython3", "ipython", "python",
     "print(__import__('sys').version)"},
    {"bash", "bash", "Bash", "text/x-sh", ".sh", "bash", "shell", "script",
     "echo \"$BASH_VERSION\""},
    {"r", "R", "R", "text/x-r-source", ".r", "r", "r", "script", "cat(format(getRversion()))"},
};

const struct language *
language_named(const char *name)
{
	for (size_t i = 0; name && i < LANGUAGES; i++)
		if (strcmp(languages[i].name, name) == 0)
			return &languages[i];
	return NULL;
}
