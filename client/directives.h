/* Cells that a person means for the program they are typing at, and not for the kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A cell that exits ends only itself, so `exit` and its like are for clients to recognise. */
bool is_exit_command(const char *code, size_t len);
