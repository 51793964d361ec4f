/*
 * Resumes the system call that a thread was in when a signal stopped it, so that the thread sees
 * neither EINTR nor a short count, and a sleep ends when it was due to. SA_RESTART does that for
 * only some calls.
 *
 * The call's result overwrites its number or its first argument, so the sender of the signal reads
 * the call from /proc beforehand.
 */
#pragma once

#include <sys/types.h>

#include "worker/copy/cpu.h"

/* A thread that was seen asleep in a system call. */
struct observed_call {
	struct call call;
	uintptr_t sp, pc;
};

struct resumption {
	struct unmasked_call next;
	ucontext_t *context;
	struct call call; /* what is left of the thread's own call */
	enum {
		RESUME_NOTHING,
		RESUME_BY_REPEATING,
		RESUME_SLEEP,
		RESUME_WAIT, /* on a futex, as an idle pool's threads do */
		RESUME_TRANSFER
	} plan;
	bool is_call_known;
	bool has_restart_block; /* Linux remembers when the sleep ends: see restart_syscall(2) */
	long transferred;
};

/*
 * Reads the system call of a thread of this process. False, with `seen` unchanged, if the thread is
 * running.
 */
bool resume_observe(pid_t thread, struct observed_call *seen);

/* In the handler. `seen` is trusted only if the thread is still where it was. */
void resume_plan(struct resumption *resumption, ucontext_t *context,
                 const struct observed_call *seen);

/* Call in the thread that replaces the stopped thread in a copy. */
void resume_in_copy(struct resumption *resumption);

/*
 * Call last in the handler. resume_next() returns each call that the handler must make for the
 * thread, and then NULL; resume_take() takes each result. A sleep must be finished in the handler,
 * since Linux forgets its end time when the handler returns.
 */
const struct unmasked_call *resume_next(struct resumption *resumption);
void resume_take(struct resumption *resumption, long result);

/* Whether the next call only waits, so that a copy may repeat it whatever its result here. */
bool resume_is_idle(const struct resumption *resumption);

/*
 * The resumption whose call the same signal has interrupted, or NULL. The new handler must jump
 * back to the old handler, which continues with resume_next(). Otherwise each copy would deepen the
 * thread's stack.
 */
struct resumption *resume_interrupted(const ucontext_t *context);
