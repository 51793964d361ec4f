/*
 * The Makefile puts this before all code that is loaded into an interpreter. In a bundle, that code
 * runs on a remote machine's C library, and so may import nothing newer than glibc 2.34.
 *
 * From glibc 2.38, _GNU_SOURCE turns strtol(), scanf() and their relatives into __isoc23_*
 * functions, which only add the prefix "0b". glibc has no public switch for that.
 */
#pragma once

#include <features.h>

/* The second name replaces the first in later versions. */
#undef __GLIBC_USE_C2X_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C23_STRTOL 0
