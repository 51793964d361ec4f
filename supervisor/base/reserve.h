/*
 * A few empty folders in the home, which hold inodes and blocks back for the sockets. With them a
 * supervisor can start on a disk that a durable session has filled, and close that session.
 */
#pragma once

#include <stdbool.h>

/* Makes the folders, as far as there is room. */
void reserve_fill(void);

/* Removes one of the folders. False if none is left. */
bool reserve_spend(void);
