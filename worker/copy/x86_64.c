#include "worker/copy/cpu.h"

#ifdef __x86_64__

#include <stdalign.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYSCALL_INSTRUCTION "\x0f\x05"
#define SYSCALL_SIZE 2
#define MOVE_TO_EAX 0xb8
#define MOVE_SIZE 5
#define PREFIX_FOR_R8D 0x41
#define SMALLEST_PAGE 4096

#define GET_SHADOW_STACK_STATUS 0x5005

/* struct _fpx_sw_bytes, in Linux's asm/sigcontext.h. */
#define SAVED_FEATURES_OFFSET 472
#define FEATURE_TILE_DATA (1ULL << 18)

const uint32_t cpu_rseq_signature = 0x53053053;

extern const char cpu_call_begins[];

/* %rbx keeps the argument, for cpu_interrupted_call(). */
__asm__(".text\n"
        ".globl cpu_call_unmasked, cpu_call_begins, cpu_call_returns\n"
        ".hidden cpu_call_unmasked, cpu_call_begins, cpu_call_returns\n"
        ".type cpu_call_unmasked, @function\n"
        "cpu_call_unmasked:\n"
        "	.cfi_startproc\n"
        "	push %rbx\n"
        "	.cfi_adjust_cfa_offset 8\n"
        "	.cfi_rel_offset %rbx, 0\n"
        "	mov %rdi, %rbx\n"
        "	mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, &mask, NULL, 8) */
        "	mov $2, %edi\n"
        "	lea 56(%rbx), %rsi\n"
        "	xor %edx, %edx\n"
        "	mov $8, %r10d\n"
        "	syscall\n"
        "cpu_call_begins:\n"
        "	mov (%rbx), %rax\n"
        "	mov 8(%rbx), %rdi\n"
        "	mov 16(%rbx), %rsi\n"
        "	mov 24(%rbx), %rdx\n"
        "	mov 32(%rbx), %r10\n"
        "	mov 40(%rbx), %r8\n"
        "	mov 48(%rbx), %r9\n"
        "	syscall\n"
        "cpu_call_returns:\n"
        "	pop %rbx\n"
        "	.cfi_adjust_cfa_offset -8\n"
        "	.cfi_restore %rbx\n"
        "	ret\n"
        "	.cfi_endproc\n"
        ".size cpu_call_unmasked, . - cpu_call_unmasked\n");

bool
cpu_is_supported(void)
{
	uint64_t shadow_stack = 0;

	return syscall(SYS_arch_prctl, GET_SHADOW_STACK_STATUS, &shadow_stack) < 0 || !shadow_stack;
}

void *
cpu_thread_pointer(void)
{
	void *pointer;

	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

/* Most calls load their number in the instruction before. */
static bool
read_number(const unsigned char *call, long *number)
{
	const unsigned char *move = call - MOVE_SIZE;
	uint32_t operand;

	if ((uintptr_t)call % SMALLEST_PAGE <= MOVE_SIZE || move[0] != MOVE_TO_EAX ||
	    move[-1] == PREFIX_FOR_R8D)
		return false;
	memcpy(&operand, move + 1, sizeof(operand));
	*number = operand;
	return operand <= SYS_close_range;
}

struct registers
cpu_read(const ucontext_t *context)
{
	const greg_t *saved = context->uc_mcontext.gregs;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const unsigned char *last = (void *)(saved[REG_RIP] - SYSCALL_SIZE);
	struct registers registers = {
	    .pc = saved[REG_RIP],
	    .sp = saved[REG_RSP],
	    .result = saved[REG_RAX],
	    /* The syscall instruction leaves its return address in %rcx. */
	    .follows_call = saved[REG_RCX] == saved[REG_RIP] &&
	                    memcmp(last, SYSCALL_INSTRUCTION, SYSCALL_SIZE) == 0,
	    .call.args = {saved[REG_RDI], saved[REG_RSI], saved[REG_RDX], saved[REG_R10],
	                  saved[REG_R8], saved[REG_R9]},
	    .has_first_arg = true,
	};

	registers.has_number = registers.follows_call && read_number(last, &registers.call.number);
	return registers;
}

void
cpu_set_result(ucontext_t *context, long result)
{
	context->uc_mcontext.gregs[REG_RAX] = result;
}

void
cpu_rewind(ucontext_t *context, const struct call *call)
{
	context->uc_mcontext.gregs[REG_RAX] = call->number;
	context->uc_mcontext.gregs[REG_RIP] -= SYSCALL_SIZE;
}

bool
cpu_next_call(const ucontext_t *context, struct call *call)
{
	const greg_t *saved = context->uc_mcontext.gregs;

	*call = cpu_read(context).call;
	call->number = saved[REG_RAX];
	/* NOLINTBEGIN(performance-no-int-to-ptr) */
	return saved[REG_RCX] == saved[REG_RIP] + SYSCALL_SIZE &&
	       memcmp((void *)saved[REG_RIP], SYSCALL_INSTRUCTION, SYSCALL_SIZE) == 0;
	/* NOLINTEND(performance-no-int-to-ptr) */
}

void
cpu_skip_call(ucontext_t *context)
{
	context->uc_mcontext.gregs[REG_RIP] += SYSCALL_SIZE;
}

/*
 * Linux gives a thread room for the AMX tiles when it first uses a tile. Until then, sigreturn(2)
 * treats a frame that has tiles as damaged, and clears the vector registers.
 */
void
cpu_claim_registers(const ucontext_t *context)
{
	/* Palette 1, and one tile of one row of four bytes. */
	alignas(64) static const unsigned char tiles[64] = {[0] = 1, [16] = 4, [48] = 1};
	uint64_t features;

	memcpy(&features, (char *)context->uc_mcontext.fpregs + SAVED_FEATURES_OFFSET,
	       sizeof(features));
	/* In bytes, for older assemblers: ldtilecfg (%rax); tilezero %tmm0 */
	if (features & FEATURE_TILE_DATA)
		__asm__ volatile(".byte 0xc4, 0xe2, 0x78, 0x49, 0x00, 0xc4, 0xe2, 0x7b, 0x49, 0xc0"
		                 :
		                 : "a"(tiles)
		                 : "memory");
}

struct unmasked_call *
cpu_interrupted_call(const ucontext_t *context, bool *has_result)
{
	uintptr_t pc = context->uc_mcontext.gregs[REG_RIP];

	*has_result = pc == (uintptr_t)cpu_call_returns;
	if (pc < (uintptr_t)cpu_call_begins || pc > (uintptr_t)cpu_call_returns)
		return NULL;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (void *)context->uc_mcontext.gregs[REG_RBX];
}

#endif
