/*
 * One line per event on standard error, after the program's name. The whole message is escaped,
 * so it may hold anyone's text. A reader that has stalled costs lines, which are counted, and
 * never time. Formats may use %m.
 */
#pragma once

#include <stdnoreturn.h>

#include "common/macros.h"

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);

/* Logs, and ends the process with status 1 without running exit handlers. */
noreturn void fatal(const char *format, ...) PRINTF_LIKE(1);
