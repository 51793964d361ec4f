/* FNV-1a. Detects accidental differences, and is not collision-resistant. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t checksum(const char *data, size_t len);
