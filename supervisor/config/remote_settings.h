/* The settings of a backend's remote supervisor, which the supervisor sends as its first line. */
#pragma once

#include "common/buf.h"

/*
 * Reads that line, and no more, from standard input. Returns the path of a file with the settings.
 */
const char *remote_settings_receive(struct buf *why);
