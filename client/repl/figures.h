/* A terminal cannot show an image, so the REPL saves it, in a private folder that it leaves. */
#pragma once

#include "client/cell.h"

/* Like cell_to_console, but a display that has an image is saved, and its path is printed. */
extern const struct cell_sink figures_to_files;

/* Does that for a MIME bundle. False if it has no image, or if saving failed, which is reported. */
bool figures_save(const struct json *bundle);
