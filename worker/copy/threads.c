#include "worker/copy/threads.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/proctree.h"
#include "worker/copy/pages.h"
#include "worker/copy/resume.h"
#include "worker/copy/thread_state.h"

/* glibc's own, for setuid(). No library can block it, and glibc's helper threads do not. */
#define STOP_SIGNAL 33

#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |        \
	 CLONE_SETTLS)

/* As pthread_getcpuclockid() makes it. */
#define CPU_CLOCK_OF(thread) ((clockid_t)(~(unsigned)(thread) << 3 | 6))

/* For a thread that is in a long read from a disk, say. */
#define TIMEOUT_SECONDS 2

/* glibc blocks every signal at times, and may then wait for a lock that a stopped thread holds. */
#define MASKED_SECONDS 0.01
#define ATTEMPTS 5

static const struct timespec poll_interval = {.tv_nsec = 500000};

/* On a stopped thread's stack. */
struct frame {
	struct thread *thread;
	struct resumption resumption;
	struct thread_state state;
	jmp_buf jump;
	void *free_stack;
	int saved_errno;
};

enum jump {
	STOP_AGAIN = 1,
	RESUME_IN_COPY
};

enum stage {
	RUNNING,
	SIGNALLED,
	STOP_CANCELLED, /* the signal is still pending, but the thread need not stop */
	STOPPED,

	/* A thread that waits inside the handler has its registers saved, so needs no signal. */
	IDLE,
	HELD /* idle, and must not continue if it wakes */
};

struct thread {
	pid_t id, old_id; /* an id of 0 marks a free slot */
	_Atomic enum stage stage;
	bool is_masked;
	struct observed_call seen;
	struct frame *frame;
	struct timespec idle_at; /* its CPU time when it was last seen to be idle */
};

/* struct sigaction as Linux has it, since glibc's function refuses this signal. */
struct action {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static struct action glibc_action;
static struct thread *threads;
static size_t count;
static atomic_int awaited, releases;
static atomic_bool have_woken;

static void
futex(atomic_int *word, int operation, int value, const struct timespec *timeout)
{
	/* Every caller rechecks its condition, whatever the result. */
	(void)syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, timeout);
}

static bool
change_stage(struct thread *thread, enum stage from, enum stage to)
{
	return atomic_compare_exchange_strong(&thread->stage, &from, to);
}

static void
await_release(const struct thread *thread, enum stage stage)
{
	for (int seen = releases; thread->stage == stage; seen = releases)
		futex(&releases, FUTEX_WAIT, seen, NULL);
}

/* Not inlined, so that its frame lies below the handler's. */
__attribute__((noinline)) static void
stop_in_handler(struct frame *frame)
{
	struct thread *thread = frame->thread;
	enum stage stage = thread->stage;

	thread_state_save(&frame->state);
	frame->free_stack = __builtin_frame_address(0);
	thread->frame = frame;
	while (!atomic_compare_exchange_weak(&thread->stage, &stage,
	                                     stage == SIGNALLED ? STOPPED : RUNNING))
		continue;
	if (stage == SIGNALLED && --awaited <= 0)
		futex(&awaited, FUTEX_WAKE, 1, NULL);
	await_release(thread, STOPPED);
}

static long
wait_as_idle(struct frame *frame, const struct unmasked_call *call)
{
	struct thread *thread = frame->thread;

	thread->frame = frame;
	(void)change_stage(thread, RUNNING, IDLE);

	long result = cpu_call_unmasked(call);
	while (!change_stage(thread, IDLE, RUNNING) &&
	       (thread->stage == HELD || thread->stage == IDLE))
		await_release(thread, HELD);
	return result;
}

static void
on_signal(int number, siginfo_t *info, void *context)
{
	struct thread *thread = info->si_value.sival_ptr;
	struct resumption *interrupted;

	if (info->si_code != SI_QUEUE || thread < threads || thread >= threads + count) {
		glibc_action.handler(number, info, context);
		return;
	}
	if ((interrupted = resume_interrupted(context))) {
		struct frame *outer = CONTAINER_OF(interrupted, struct frame, resumption);

		outer->thread = thread;
		_longjmp(outer->jump, STOP_AGAIN);
	}
	struct frame frame = {.thread = thread, .saved_errno = errno};

	resume_plan(&frame.resumption, context, &thread->seen);
	if (_setjmp(frame.jump) != RESUME_IN_COPY)
		stop_in_handler(&frame);
	for (const struct unmasked_call *call; (call = resume_next(&frame.resumption));)
		resume_take(&frame.resumption, resume_is_idle(&frame.resumption)
		                                   ? wait_as_idle(&frame, call)
		                                   : cpu_call_unmasked(call));
	have_woken = true;
	errno = frame.saved_errno;
}

/* The handler stays, since a signal may arrive at any later time. */
static bool
install_handler(void)
{
	struct action action;

	if (syscall(SYS_rt_sigaction, STOP_SIGNAL, NULL, &action, sizeof(action.mask)) < 0 ||
	    !(action.flags & SA_SIGINFO))
		return false;
	if (action.handler == on_signal)
		return true;
	glibc_action = action;
	action.handler = on_signal;
	/* A goroutine's stack has no room for a signal frame. */
	action.flags |= SA_RESTART | SA_ONSTACK;
	action.mask = UINT64_MAX;
	return syscall(SYS_rt_sigaction, STOP_SIGNAL, &action, NULL, sizeof(action.mask)) == 0;
}

static size_t
count_all(void)
{
	struct stat folder;

	return stat("/proc/self/task", &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2
	                                                                    : 0;
}

bool
threads_exist(void)
{
	return count_all() != 1 || thread_state_has_unjoined();
}

static bool
has_ended(pid_t id)
{
	return tgkill(getpid(), id, 0) < 0 && errno == ESRCH;
}

/* A thread keeps its slot, and so its last observed call. NULL if there are too many threads. */
static struct thread *
slot_of(pid_t id)
{
	static size_t next;
	struct thread *free_slot = NULL;

	/* Threads are listed in the same order each time. */
	for (size_t tried = 0; tried < count; tried++) {
		struct thread *thread = &threads[next++ % count];

		if (thread->id == id)
			return thread;
		free_slot = thread->id ? free_slot : thread;
	}
	if (!free_slot && count == MAX_COPIED_THREADS)
		return NULL;
	free_slot = free_slot ?: &threads[count++];
	*free_slot = (struct thread){.id = id};
	return free_slot;
}

static bool
send_stop(struct thread *thread)
{
	siginfo_t info = {.si_signo = STOP_SIGNAL, .si_code = SI_QUEUE};

	info.si_value.sival_ptr = thread;
	awaited++;
	if (atomic_exchange(&thread->stage, SIGNALLED) == STOP_CANCELLED ||
	    syscall(SYS_rt_tgsigqueueinfo, getpid(), thread->id, STOP_SIGNAL, &info) == 0)
		return true;
	awaited--;
	*thread = (struct thread){0};
	return errno == ESRCH;
}

/* Another signal's handler may be running on top of ours, or have left it by longjmp(). */
static bool
hold_if_idle(struct thread *thread)
{
	struct timespec used;

	if (thread->stage != IDLE || clock_gettime(CPU_CLOCK_OF(thread->id), &used) < 0)
		return false;
	if (clock_is_later(&used, &thread->idle_at) &&
	    (!resume_observe(thread->id, &thread->seen) ||
	     thread->seen.pc != (uintptr_t)cpu_call_returns))
		return false;
	thread->idle_at = used;
	return change_stage(thread, IDLE, HELD);
}

static bool
is_still(const struct thread *thread)
{
	enum stage stage = thread->stage;

	return stage == STOPPED || stage == HELD;
}

/* Counts in `kernel_threads` the threads that run no user code, such as io_uring's. */
static bool
signal_remaining(size_t *kernel_threads)
{
	static struct pages ids;
	pid_t self = gettid();

	*kernel_threads = 0;
	if (!pages_list_threads(&ids))
		return false;
	PAGES_FOREACH (const int, id, &ids) {
		if (*id == self)
			continue;
		struct thread *thread = slot_of(*id);

		if (!thread)
			return false;
		if (thread->stage == SIGNALLED || is_still(thread) || hold_if_idle(thread))
			continue;
		if (thread->stage == RUNNING && resume_observe(*id, &thread->seen) &&
		    !thread->seen.pc)
			++*kernel_threads;
		else if (!send_stop(thread))
			return false;
	}
	return true;
}

static size_t
count_still(void)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++)
		found += is_still(&threads[i]);
	return found;
}

static void
forget_ended(void)
{
	for (size_t i = 0; i < count; i++) {
		if (threads[i].id && !is_still(&threads[i]) && has_ended(threads[i].id)) {
			awaited -= threads[i].stage == SIGNALLED;
			threads[i] = (struct thread){0};
		}
	}
}

/* A thread that keeps sleeping with the signal pending has blocked the signal. */
static struct thread *
find_masked(void)
{
	struct process task;

	for (size_t i = 0; i < count; i++)
		if (threads[i].stage == SIGNALLED && process_read(threads[i].id, &task) &&
		    task.state == 'S' && threads[i].stage == SIGNALLED)
			return &threads[i];
	return NULL;
}

static const char *
describe_thread(const struct thread *thread, const char *fault)
{
	static char phrase[96];
	struct process task = {0};

	(void)process_read(thread->id, &task);
	snprintf(phrase, sizeof(phrase), "the thread %s (%d) %s", task.name, thread->id, fault);
	return phrase;
}

static const char *
describe_slow_thread(void)
{
	for (size_t i = 0; i < count; i++)
		if (threads[i].stage == SIGNALLED)
			return describe_thread(&threads[i], "did not stop in time");
	return "new threads kept starting";
}

/* If a thread has blocked the signal, fails and sets `*masked` to that thread. */
static const char *
try_to_stop(double deadline, struct thread **masked)
{
	double check_masks_after = clock_now() + MASKED_SECONDS;
	size_t kernel_threads;

	*masked = NULL;
	awaited = 0;
	for (;;) {
		if (!signal_remaining(&kernel_threads))
			return "there are too many to signal";

		int left = awaited;
		for (int before = 0; left > 0 && left != before; before = left, left = awaited)
			futex(&awaited, FUTEX_WAIT, left, &poll_interval);

		/* A thread may have started another before it stopped, or be ending. */
		size_t stopped = count_still();
		if (stopped + kernel_threads + 1 == count_all())
			return NULL;
		forget_ended();
		if (clock_now() > check_masks_after && (*masked = find_masked()))
			return describe_thread(*masked, "blocks every signal");
		if (clock_now() > deadline)
			return describe_slow_thread();
	}
}

const char *
threads_stop(void)
{
	static struct pages slots;
	double deadline = clock_now() + TIMEOUT_SECONDS;
	struct thread *masked = NULL;
	const char *fault = NULL;

	/* Reserved at once, since a handler may be using its slot at any time. */
	threads = pages_reserve(&slots, MAX_COPIED_THREADS * sizeof(*threads));
	if (!threads || !thread_state_is_supported() || !install_handler())
		return "this processor or C library does not allow it";
	forget_ended();
	for (size_t i = 0; i < count; i++)
		if (threads[i].stage == STOP_CANCELLED && threads[i].is_masked)
			return describe_thread(&threads[i], "blocks every signal");
		else
			threads[i].is_masked = false;
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (!(fault = try_to_stop(deadline, &masked))) {
			have_woken = false;
			return NULL;
		}
		threads_release();
		if (!masked)
			return fault;
		(void)nanosleep(&poll_interval, NULL);
	}
	masked->is_masked = true;
	return fault;
}

bool
threads_all_wait(void)
{
	for (size_t i = 0; i < count; i++)
		if (is_still(&threads[i]) && !resume_is_idle(&threads[i].frame->resumption))
			return false;
	return true;
}

bool
threads_have_woken(void)
{
	return have_woken;
}

void
threads_release(void)
{
	for (size_t i = 0; i < count; i++)
		if (!change_stage(&threads[i], SIGNALLED, STOP_CANCELLED) &&
		    !change_stage(&threads[i], STOPPED, RUNNING))
			(void)change_stage(&threads[i], HELD, IDLE);
	releases++;
	futex(&releases, FUTEX_WAKE, INT_MAX, NULL);
}

static atomic_int may_start;

static int
restart_thread(void *argument)
{
	struct frame *frame = argument;

	thread_state_restore(&frame->state);
	cpu_claim_registers(frame->resumption.context);
	resume_in_copy(&frame->resumption);
	while (!may_start)
		futex(&may_start, FUTEX_WAIT, false, NULL);
	_longjmp(frame->jump, RESUME_IN_COPY);
}

bool
threads_make(void)
{
	may_start = false;
	/* The new threads start with the handler's signal mask. */
	if (syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, NULL,
	            sizeof(uint64_t)) < 0)
		return false;
	for (size_t i = 0; i < count; i++) {
		struct frame *frame = is_still(&threads[i]) ? threads[i].frame : NULL;

		threads[i] = (struct thread){.old_id = frame ? threads[i].id : 0};
		if (!frame)
			continue;
		char *stack = (char *)frame->free_stack - (uintptr_t)frame->free_stack % 16;

		threads[i].id = clone(restart_thread, stack, THREAD_FLAGS, frame, NULL,
		                      frame->state.thread_pointer);
		if (threads[i].id < 0)
			return false;
	}
	return true;
}

void
threads_start(void)
{
	may_start = true;
	futex(&may_start, FUTEX_WAKE, INT_MAX, NULL);
}

void
threads_forget(void)
{
	count = 0;
}

int
threads_new_id(int old_id)
{
	for (size_t i = 0; i < count; i++)
		if (threads[i].old_id == old_id)
			return threads[i].id;
	return 0;
}
