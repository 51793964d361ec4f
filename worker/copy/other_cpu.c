#include "worker/copy/cpu.h"

#if !defined(__x86_64__) && !defined(__aarch64__)

#include <stdlib.h>

#include "common/macros.h"

const uint32_t cpu_rseq_signature = 0;
const char cpu_call_returns[1];

bool
cpu_is_supported(void)
{
	return false;
}

/* The other functions are never called when cpu_is_supported() is false. */

void *
cpu_thread_pointer(void)
{
	abort();
}

struct registers
cpu_read(const ucontext_t *context UNUSED)
{
	abort();
}

void
cpu_set_result(ucontext_t *context UNUSED, long result UNUSED)
{
	abort();
}

void
cpu_rewind(ucontext_t *context UNUSED, const struct call *call UNUSED)
{
	abort();
}

bool
cpu_next_call(const ucontext_t *context UNUSED, struct call *call UNUSED)
{
	abort();
}

void
cpu_skip_call(ucontext_t *context UNUSED)
{
	abort();
}

void
cpu_claim_registers(const ucontext_t *context UNUSED)
{
	abort();
}

long
cpu_call_unmasked(const struct unmasked_call *call UNUSED)
{
	abort();
}

struct unmasked_call *
cpu_interrupted_call(const ucontext_t *context UNUSED, bool *has_result UNUSED)
{
	abort();
}

#endif
