/* How far the machine, and each cgroup that the supervisor is in, is from running out of memory. */
#pragma once

#include <stdint.h>

/*
 * What can still be used before the machine or a cgroup is down to its reserve: an eighth of its
 * memory, and at most 2 GiB. Page cache counts as free, and swap does not. What cannot be read sets
 * no bound. /proc and /sys are looked for under `root`, which is "" outside tests.
 */
uint64_t headroom_kb(const char *root);
