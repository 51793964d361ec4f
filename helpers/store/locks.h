/*
 * What the processes that share a database can learn about each other's locks. SQLite's own lock
 * has no queue, so they keep advisory locks on the database's folder too, to take turns fairly.
 * Where the file system has no such locks, nobody is seen to wait and so nobody yields.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/progress.h"

/* Starts as all zeros. */
struct locks {
	bool is_open;
	int folder;
	int file, index; /* the database and its -shm file, or -1 until a wait needs them */
	struct progress holder;
	double next_sample;
};

void locks_open(struct locks *locks, const char *database);

/* Only after SQLite has closed the database, since this drops the process's locks on the file. */
void locks_close(struct locks *locks);

/* Announces that this process waits to write, or no longer does. */
void locks_set_waiting(const struct locks *locks, bool is_waiting);
bool locks_have_waiter(const struct locks *locks);

/*
 * For each pause of a wait; `is_first` begins a wait. True once the process that is in the way,
 * `holder.pid`, has stalled for longer than a supervisor would have let it live.
 */
bool locks_holder_has_stalled(struct locks *locks, const char *database, bool is_first);

/*
 * A pin is a positive number that other processes can see, until it is replaced by 0 or its
 * process ends. With no pins but the caller's own, the lowest is INT64_MAX.
 */
bool locks_pin(const struct locks *locks, int64_t number);
int64_t locks_lowest_pin(const struct locks *locks);
