#include "worker/copy/cpu.h"

#ifdef __aarch64__

#include <string.h>
#include <sys/prctl.h>

#include "common/macros.h"

#define SVC_INSTRUCTION "\x01\x00\x00\xd4"
#define SVC_SIZE 4
#define SMALLEST_PAGE 4096
#define NUMBER_REGISTER 8
#define ARGUMENT_REGISTER 9

#define GET_SHADOW_STACK_STATUS 74

const uint32_t cpu_rseq_signature = 0xd428bc00;

extern const char cpu_call_begins[];

/* x9 keeps the argument, for cpu_interrupted_call(). A system call changes x0 alone. */
__asm__(".text\n"
        ".balign 4\n"
        ".globl cpu_call_unmasked, cpu_call_begins, cpu_call_returns\n"
        ".hidden cpu_call_unmasked, cpu_call_begins, cpu_call_returns\n"
        ".type cpu_call_unmasked, %function\n"
        "cpu_call_unmasked:\n"
        "	.cfi_startproc\n"
        "	mov x9, x0\n"
        "	mov x8, #135\n" /* rt_sigprocmask(SIG_SETMASK, &mask, NULL, 8) */
        "	mov x0, #2\n"
        "	add x1, x9, #56\n"
        "	mov x2, #0\n"
        "	mov x3, #8\n"
        "	svc #0\n"
        "cpu_call_begins:\n"
        "	ldp x8, x0, [x9]\n"
        "	ldp x1, x2, [x9, #16]\n"
        "	ldp x3, x4, [x9, #32]\n"
        "	ldr x5, [x9, #48]\n"
        "	svc #0\n"
        "cpu_call_returns:\n"
        "	ret\n"
        "	.cfi_endproc\n"
        ".size cpu_call_unmasked, . - cpu_call_unmasked\n");

bool
cpu_is_supported(void)
{
	uint64_t shadow_stack = 0;

	return prctl(GET_SHADOW_STACK_STATUS, &shadow_stack, 0, 0, 0) < 0 || !shadow_stack;
}

void *
cpu_thread_pointer(void)
{
	return __builtin_thread_pointer();
}

struct registers
cpu_read(const ucontext_t *context)
{
	const mcontext_t *saved = &context->uc_mcontext;
	struct registers registers = {
	    .pc = saved->pc,
	    .sp = saved->sp,
	    .result = (long)saved->regs[0],
	    /* The page before may not be mapped. */
	    .follows_call = saved->pc % SMALLEST_PAGE > 0 &&
	                    memcmp((void *)(saved->pc - SVC_SIZE), SVC_INSTRUCTION, SVC_SIZE) == 0,
	    .call.number = (long)saved->regs[NUMBER_REGISTER],
	    .has_number = true,
	};

	memcpy(registers.call.args, saved->regs, sizeof(registers.call.args));
	return registers;
}

void
cpu_set_result(ucontext_t *context, long result)
{
	context->uc_mcontext.regs[0] = result;
}

void
cpu_rewind(ucontext_t *context, const struct call *call)
{
	context->uc_mcontext.regs[0] = call->args[0];
	context->uc_mcontext.pc -= SVC_SIZE;
}

bool
cpu_next_call(const ucontext_t *context, struct call *call)
{
	*call = cpu_read(context).call;
	return memcmp((void *)context->uc_mcontext.pc, SVC_INSTRUCTION, SVC_SIZE) == 0;
}

void
cpu_skip_call(ucontext_t *context)
{
	context->uc_mcontext.pc += SVC_SIZE;
}

/* sigreturn(2) allocates the SVE and SME state by itself. */
void
cpu_claim_registers(const ucontext_t *context UNUSED)
{
}

struct unmasked_call *
cpu_interrupted_call(const ucontext_t *context, bool *has_result)
{
	uintptr_t pc = context->uc_mcontext.pc;

	*has_result = pc == (uintptr_t)cpu_call_returns;
	if (pc < (uintptr_t)cpu_call_begins || pc > (uintptr_t)cpu_call_returns)
		return NULL;
	return (void *)context->uc_mcontext.regs[ARGUMENT_REGISTER];
}

#endif
