/* The settings of a backend's remote supervisor, which the supervisor sends as its first line. */
#pragma once

#include "common/buf.h"

/* Reads that line, and no more, from standard input. Gives the path of a file that holds them. */
const char *remote_settings_receive(struct buf *why);
