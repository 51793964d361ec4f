#include "worker/copy/thread_state.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/macros.h"
#include "worker/copy/cpu.h"

#define RSEQ_SMALLEST_SIZE 32
#define RSEQ_NOT_REGISTERED (-2)

/* glibc's circular list. */
struct list {
	const struct list *next, *previous;
};

static size_t id_offset;
static const struct list *own_stacks, *given_stacks; /* of the threads that are not yet joined */
static const ptrdiff_t *rseq_offset;
static const unsigned *rseq_size;

static int *
cached_id(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (int *)(pthread_self() + id_offset);
}

/* glibc describes a field to debuggers by its bits, its count and its offset. */
static bool
find_offset(const char *symbol, size_t *offset)
{
	const uint32_t *field = dlsym(RTLD_DEFAULT, symbol);

	*offset = field ? field[2] : 0;
	return field;
}

/* NULL if the loader has no such list. */
static const struct list *
find_list(const char *symbol)
{
	char *const *loader = dlsym(RTLD_DEFAULT, "__nptl_rtld_global");
	size_t offset;

	return loader && *loader && find_offset(symbol, &offset) ? (void *)(*loader + offset)
	                                                         : NULL;
}

static bool
learn_layout(void)
{
	int *cleared;

	if (!find_offset("_thread_db_pthread_tid", &id_offset))
		return false;
	own_stacks = find_list("_thread_db_rtld_global__dl_stack_used");
	given_stacks = find_list("_thread_db_rtld_global__dl_stack_user");
	rseq_offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
	rseq_size = dlsym(RTLD_DEFAULT, "__rseq_size");
	/*
	 * Not every Linux tells which word it clears at exit. Before glibc 2.43, that word is the
	 * id.
	 */
	return *cached_id() == gettid() && (prctl(PR_GET_TID_ADDRESS, &cleared) == 0 ||
	                                    strverscmp(gnu_get_libc_version(), "2.43") < 0);
}

bool
thread_state_is_supported(void)
{
	static bool is_known, is_supported;

	if (!is_known)
		is_supported = cpu_is_supported() && learn_layout();
	is_known = true;
	return is_supported;
}

bool
thread_state_has_unjoined(void)
{
	/* The main thread's stack counts as given. */
	return thread_state_is_supported() && own_stacks && given_stacks &&
	       (own_stacks->next != own_stacks || given_stacks->next != given_stacks->previous);
}

void
thread_state_save(struct thread_state *state)
{
	*state = (struct thread_state){.thread_pointer = cpu_thread_pointer(),
	                               .policy = sched_getscheduler(0),
	                               .nice = getpriority(PRIO_PROCESS, 0)};
	if (prctl(PR_GET_TID_ADDRESS, &state->cleared_at_exit) < 0)
		state->cleared_at_exit = cached_id();
	if (syscall(SYS_get_robust_list, 0, &state->robust_list, &state->robust_list_size) < 0)
		state->robust_list = NULL;
	if (prctl(PR_GET_NAME, state->name) < 0)
		state->name[0] = '\0';
	if (sched_getaffinity(0, sizeof(state->cpus), &state->cpus) < 0)
		CPU_ZERO(&state->cpus);
	if (state->policy > SCHED_OTHER && sched_getparam(0, &state->priority) < 0)
		state->policy = SCHED_OTHER;
	if (sigaltstack(NULL, &state->alternate_stack) < 0)
		state->alternate_stack.ss_flags = SS_DISABLE;
}

/* Without this, sched_getcpu() would give the source's last processor forever. */
static void
register_rseq(char *thread_pointer)
{
	if (!rseq_offset || !rseq_size || *rseq_size == 0)
		return;
	char *area = thread_pointer + *rseq_offset;
	int32_t *cpu = (int32_t *)(void *)area + 1;

	if (*cpu >= 0 &&
	    syscall(SYS_rseq, area, MAX(*rseq_size, RSEQ_SMALLEST_SIZE), 0, cpu_rseq_signature) <
	        0 &&
	    errno != EBUSY)
		*cpu = RSEQ_NOT_REGISTERED;
}

void
thread_state_restore(const struct thread_state *state)
{
	(void)syscall(SYS_set_tid_address, state->cleared_at_exit);
	if (state->robust_list)
		(void)syscall(SYS_set_robust_list, state->robust_list, state->robust_list_size);
	register_rseq(state->thread_pointer);
	(void)prctl(PR_SET_NAME, state->name);
	(void)sched_setaffinity(0, sizeof(state->cpus), &state->cpus);
	if (state->policy > SCHED_OTHER)
		(void)sched_setscheduler(0, state->policy, &state->priority);
	(void)setpriority(PRIO_PROCESS, 0, state->nice);
	if (!(state->alternate_stack.ss_flags & SS_DISABLE))
		(void)sigaltstack(&state->alternate_stack, NULL);
}

void
thread_state_take_new_id(void)
{
	*cached_id() = gettid();
}
