/* Cells that the user means for the client, and not for the kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In a kernel, an exit ends only the cell, so clients recognise `exit` and its like. */
bool is_exit_command(const char *code, size_t len);
