/* A terminal cannot show an image, so the REPL saves images in a private folder, which stays. */
#pragma once

#include "client/cell.h"

/* Like cell_to_console, but a display that has an image is saved, and its path is printed. */
extern const struct cell_sink figures_to_files;

/* Saves a MIME bundle's image. False if there is none, or after a failure, which is reported. */
bool figures_save(const struct json *bundle);
