/*
 * A response's `changed` as one short line, for a person or a model:
 *
 *   files: added plot.png, 900 files in data/; modified main.py; also added 12 in .git/
 *
 * Sources come first, by name while they fit and then by folder. Git's own files, caches and
 * installed packages are only counted. Names are escaped. No I/O.
 */
#pragma once

#include "protocol/json.h"

/* For free(3). NULL if nothing has changed, or the response does not say. */
char *changed_describe(const struct json *response);
