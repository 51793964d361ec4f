/*
 * The processor-specific parts of copying a thread, in x86_64.c and aarch64.c. On other processors,
 * other_cpu.c reports that threads cannot be copied. A `context` is a signal handler's third
 * argument.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define CALL_ARGS 6

struct call {
	long number;
	long args[CALL_ARGS];
};

/* The assembly code knows this layout. */
struct unmasked_call {
	struct call call;
	uint64_t mask;
};

struct registers {
	uintptr_t pc, sp;
	long result;
	bool follows_call; /* the last instruction made a system call */

	/* The result overwrites the call's number or its first argument, by processor. */
	struct call call;
	bool has_number, has_first_arg;
};

/* The signature with which the C library registers its restartable sequences. */
extern const uint32_t cpu_rseq_signature;

/* False too for a process with a shadow stack, which cannot be rebuilt. */
bool cpu_is_supported(void);

void *cpu_thread_pointer(void);

struct registers cpu_read(const ucontext_t *context);
void cpu_set_result(ucontext_t *context, long result);

/* Has the thread make its last system call again. */
void cpu_rewind(ucontext_t *context, const struct call *call);

/*
 * Read the system call that the thread is about to make, as after SA_RESTART, and skip that call.
 */
bool cpu_next_call(const ucontext_t *context, struct call *call);
void cpu_skip_call(ucontext_t *context);

/* In a new thread: enables the registers that `context` holds and that a thread starts without. */
void cpu_claim_registers(const ucontext_t *context);

/* Sets the thread's signal mask and makes the call. Gives its result, or minus an errno. */
long cpu_call_unmasked(const struct unmasked_call *call);

/* The program counter of a thread that sleeps in cpu_call_unmasked(). */
extern const char cpu_call_returns[];

/* The cpu_call_unmasked() that a signal has interrupted, or NULL. */
struct unmasked_call *cpu_interrupted_call(const ucontext_t *context, bool *has_result);
