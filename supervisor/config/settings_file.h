/* The sections and keys of cellar.conf(5). */
#pragma once

#include "supervisor/config/settings.h"

/* Reads `loaded->file` over what `loaded` holds. After a failure that is only fit to be freed. */
bool settings_file_read(struct settings *loaded, struct buf *why);
