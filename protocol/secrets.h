/* The names of files that hold secrets. The sandbox, the tools and the backends all ask here. */
#pragma once

#include <stdbool.h>

/* Judges by the path's text alone, in any letter case. */
bool is_secret_path(const char *path);
