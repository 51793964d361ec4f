/*
 * A cell's metadata, as jupytext writes it after a marker or a fence: a title, and then either
 * KEY=VALUE pairs or one JSON object. Values are JSON, or simple Python literals.
 */
#pragma once

#include "protocol/json.h"

/*
 * Returns an object, and sets *title, for free(3). A text that does not parse is all title, unless
 * it has tags, which decide how a cell runs: then the result is NULL.
 */
struct json *cell_options_parse(const char *text, char **title);
