/* The lines of a script in the "percent" format of jupytext, Spyder and VS Code. */
#pragma once

#include <stddef.h>

/* The quotes that would end the Python string that is open. All zeros is outside any string. */
struct open_string {
	char quotes[4];
};

/* Follows Python's strings across one line, so that a marker inside one is not taken. */
void script_follow_strings(struct open_string *string, const char *line, size_t len);

/* For a line that starts a cell, returns what follows its "# %%". Otherwise NULL. */
const char *script_marker(const char *line, const char *comment);
