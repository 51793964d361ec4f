/*
 * Carries a process's threads across a fork. Each is stopped in a signal handler, which leaves its
 * registers on its own stack. In the child, a new thread takes over that stack, and returns from
 * that handler.
 *
 * A stopped thread may hold any lock. So until the threads are released or started, the caller must
 * take none: no malloc(), no stdio stream, no "%m", no logging.
 */
#pragma once

#include <stdbool.h>

#define MAX_COPIED_THREADS 16384

/* Whether the process has more threads than the caller, counting those that await a join. */
bool threads_exist(void);

/*
 * Stops all threads but the caller, which must be the main thread, and returns NULL. On failure,
 * leaves them running and returns the reason as a phrase.
 */
const char *threads_stop(void);

/* In the source, while the threads are stopped: whether each will wait in the handler. */
bool threads_all_wait(void);

/* In the source. */
void threads_release(void);

/* Whether any thread's wait has ended since the last threads_stop(). */
bool threads_have_woken(void);

/*
 * In the child: threads_make() creates the threads, or fails with errno, and threads_start() lets
 * them run. The caller is left with every signal blocked.
 */
bool threads_make(void);
void threads_start(void);

/* In a child that does not get the threads. */
void threads_forget(void);

/* In the child: the id of the thread that replaces the source's thread `old_id`, or 0. */
int threads_new_id(int old_id);
