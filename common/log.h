/*
 * One line per event on standard error, after the program's name. The whole message is escaped, so
 * it may hold untrusted text. Logging never blocks: if the reader has stalled, lines are dropped
 * and counted. Formats may use %m.
 */
#pragma once

#include <stdnoreturn.h>

#include "common/macros.h"

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);

/* Logs, and ends the process with status 1 without running exit handlers. */
noreturn void fatal(const char *format, ...) PRINTF_LIKE(1);
