/*
 * A plain fork of a kernel whose threads cannot be copied. A guard says that the copy lacks them.
 */
#pragma once

#include <stdbool.h>

/*
 * In the source, with the reason that threads_stop() gave. A library that ends its pool at a fork
 * hangs the source if another thread is using that pool. So this waits for the other threads to
 * sleep, and gives false if they do not.
 */
bool fallback_prepare(const char *reason);

/* Call in each copy. Does not allocate. */
void fallback_report(void);
