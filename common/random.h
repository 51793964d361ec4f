/* Names that nobody can guess and that do not repeat. */
#pragma once

#include <stddef.h>

/* Fills `out` with size - 1 hexadecimal digits and a NUL. `size` is at most 256. */
void random_hex(char *out, size_t size);
