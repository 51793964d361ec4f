/* What Linux knows of a thread, beyond its registers, and does not pass to a new one. */
#pragma once

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

struct thread_state {
	void *thread_pointer;
	int *cleared_at_exit; /* what pthread_join() waits for */
	void *robust_list;
	size_t robust_list_size;
	char name[16];
	cpu_set_t cpus;
	int policy, nice;
	struct sched_param priority;
	stack_t alternate_stack;
};

/* Whether this module works with this processor, Linux and C library. The first call allocates. */
bool thread_state_is_supported(void);

/*
 * For the main thread, when no other is running: whether a thread has ended and may still be
 * joined. In a child of fork(3), the C library frees or reuses such a thread's stack, and the join
 * crashes.
 */
bool thread_state_has_unjoined(void);

/* Both are for the calling thread. A scheduling setting that is refused stays as it was. */
void thread_state_save(struct thread_state *state);
void thread_state_restore(const struct thread_state *state);

/*
 * Tells the C library the calling thread's new id, as fork(3) does. Only a copy's main thread may
 * call this: another thread may hold a mutex that records its old id, and could then never unlock
 * it.
 */
void thread_state_take_new_id(void);
