/* Time, in seconds. */
#pragma once

#include <sys/resource.h>

/* Since some fixed instant. It never goes back. */
double clock_now(void);

/* User and system time together. */
double clock_cpu(const struct rusage *usage);
