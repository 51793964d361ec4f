/*
 * Allocation that never returns NULL. All memory that a peer can make a process hold has its own
 * limit, so running out of memory is not a peer's doing, and ends the process.
 */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "common/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *memory, size_t count, size_t size) NEVER_NULL;
char *xstrndup(const char *text, size_t len) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
char *xvasprintf(const char *format, va_list args) __attribute__((format(printf, 1, 0))) NEVER_NULL;

/*
 * Makes room for one more element, and a terminator, in an array of `count`. No capacity need be
 * kept if only this function allocates the array, which may be NULL at first. The count may fall.
 */
void *xgrow(void *array, size_t count, size_t size) NEVER_NULL;

/* The copy of NULL is NULL. */
char *xstrdup(const char *text);

/* Frees *slot, and stores `text` there, taking it over. */
void replace_string(char **slot, char *text);
