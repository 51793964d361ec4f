/* FNV-1a. It tells texts apart that differ by accident, and is easy to fool. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t checksum(const char *data, size_t len);
