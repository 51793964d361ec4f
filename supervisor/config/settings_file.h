/* The sections and keys of cellar.conf(5). */
#pragma once

#include "supervisor/config/settings.h"

/* Reads `loaded->file` over the values in `loaded`. After a failure, only free `loaded`. */
bool settings_file_read(struct settings *loaded, struct buf *why);
