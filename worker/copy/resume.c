#include "worker/copy/resume.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/macros.h"

/* For one more signal frame, with the largest set of registers. */
#define STACK_TO_SLEEP_ON (16 * KIB)

/*
 * Only with a timeout does a signal end a futex wait, which pthread_cancel() needs in our handler.
 */
static const struct timespec never = {.tv_sec = (time_t)(1ULL << 33)};

bool
resume_observe(pid_t thread, struct observed_call *seen)
{
	char path[64], line[256], *at;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? 0 : read(fd, line, sizeof(line) - 1);

	fd_close(&fd);
	line[MAX(len, 0)] = '\0';

	long number = strtol(line, &at, 10);
	if (at == line || number < 0)
		return false;
	seen->call.number = number;
	for (size_t i = 0; i < CALL_ARGS; i++)
		seen->call.args[i] = (long)strtoul(at, &at, 16);
	seen->sp = strtoul(at, &at, 16);
	seen->pc = strtoul(at, &at, 16);
	return true;
}

static bool
is_where_seen(const struct registers *now, const struct observed_call *seen)
{
	size_t first = now->has_first_arg ? 0 : 1;

	return now->pc == seen->pc && now->sp == seen->sp &&
	       (!now->has_number || now->call.number == seen->call.number) &&
	       memcmp(now->call.args + first, seen->call.args + first,
	              (CALL_ARGS - first) * sizeof(long)) == 0;
}

/* Repeating such a call would restart its timeout. */
static bool
is_relative_sleep(const struct call *call)
{
	switch (call->number) {
	case SYS_clock_nanosleep:
		return !(call->args[1] & TIMER_ABSTIME);
	case SYS_futex:
		return (call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT;
#ifdef __x86_64__
	case SYS_poll:
		return (int)call->args[2] >= 0;
#endif
	case SYS_nanosleep:
	case SYS_restart_syscall:
		return true;
	default:
		return false;
	}
}

/*
 * Linux does not keep the remainder of an epoll timeout, and restarting it would make an event
 * loop's timers late. Every caller handles EINTR, which Ctrl-Z causes too.
 */
static bool
may_be_repeated(const struct call *call)
{
	switch (call->number) {
#ifdef __x86_64__
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
		return (int)call->args[3] <= 0;
	case SYS_epoll_pwait2:
		return !call->args[3];
	case SYS_close:
		return false;
	default:
		return true;
	}
}

/* Whether the call would have gone on until all its bytes were through. */
static bool
is_whole_transfer(const struct call *call)
{
	socklen_t size = sizeof(int);
	int type;

	if (call->number == SYS_write || call->number == SYS_sendto)
		return true;
	return call->number == SYS_recvfrom &&
	       (call->args[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
	       getsockopt((int)call->args[0], SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
	       type == SOCK_STREAM;
}

static bool
is_futex_wait(const struct call *call)
{
	int command = (int)call->args[1] & FUTEX_CMD_MASK;

	return call->number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

void
resume_take(struct resumption *resumption, long result)
{
	long *args = resumption->call.args;

	/* Futex waiters tolerate spurious wake-ups. */
	if (resumption->plan == RESUME_WAIT && args[3] == (long)&never && result == -EINTR)
		result = 0;
	if (resumption->plan == RESUME_TRANSFER && result > 0) {
		resumption->transferred += result;
		args[1] += result;
		args[2] -= result;
	}
	if (resumption->plan != RESUME_TRANSFER || result <= 0 || args[2] <= 0)
		resumption->plan = RESUME_NOTHING;
	cpu_set_result(resumption->context, resumption->transferred ?: result);
}

void
resume_plan(struct resumption *resumption, ucontext_t *context, const struct observed_call *seen)
{
	struct registers now = cpu_read(context);
	bool was_seen = is_where_seen(&now, seen);
	const struct call *call = was_seen ? &seen->call : &now.call;

	*resumption = (struct resumption){
	    .context = context, .call = *call, .is_call_known = was_seen || now.has_first_arg};
	struct call next;

	if (cpu_next_call(context, &next) && is_futex_wait(&next) && !next.args[3]) {
		cpu_skip_call(context);
		cpu_set_result(context, 0);
		next.args[3] = (long)&never;
		resumption->call = next;
		resumption->plan = RESUME_WAIT;
		return;
	}
	if (!was_seen && !(now.follows_call && now.has_number))
		return;
	if (now.result == -EINTR && is_relative_sleep(call)) {
		resumption->plan = RESUME_SLEEP;
		resumption->has_restart_block = true;
	} else if (now.result == -EINTR && resumption->is_call_known && may_be_repeated(call)) {
		resumption->plan = is_futex_wait(call) ? RESUME_WAIT : RESUME_BY_REPEATING;
	} else if (now.result > 0 && resumption->is_call_known && is_whole_transfer(call)) {
		resumption->plan = RESUME_TRANSFER;
		resume_take(resumption, now.result);
	}
}

void
resume_in_copy(struct resumption *resumption)
{
	long number = resumption->call.number, *args = resumption->call.args;
	long *times = number == SYS_nanosleep         ? args
	              : number == SYS_clock_nanosleep ? args + 2
	                                              : NULL;

	resumption->has_restart_block = false;
	if (resumption->plan != RESUME_SLEEP)
		return;
	if (!resumption->is_call_known)
		resumption->plan = RESUME_NOTHING;
	else if (times && times[1])
		times[0] = times[1]; /* the time that remains */
}

/* Whether a signal that came meanwhile would have ended the call anyway. */
static bool
is_signal_due(const ucontext_t *context)
{
	struct sigaction action;
	sigset_t pending;

	if (sigemptyset(&pending) < 0 || sigpending(&pending) < 0 || sigisemptyset(&pending))
		return false;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&pending, number) == 1 &&
		    sigismember(&context->uc_sigmask, number) == 0 &&
		    sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN)
			return true;
	return false;
}

static bool
has_stack_to_sleep_on(const struct resumption *resumption)
{
	const stack_t *alternate = &resumption->context->uc_stack;
	uintptr_t room = (uintptr_t)resumption - (uintptr_t)alternate->ss_sp;

	return room >= alternate->ss_size || room >= STACK_TO_SLEEP_ON;
}

const struct unmasked_call *
resume_next(struct resumption *resumption)
{
	static const struct call restart = {.number = SYS_restart_syscall};

	if (resumption->plan == RESUME_NOTHING || is_signal_due(resumption->context))
		return NULL;
	if (resumption->plan == RESUME_BY_REPEATING) {
		cpu_rewind(resumption->context, &resumption->call);
		return NULL;
	}
	memcpy(&resumption->next.mask, &resumption->context->uc_sigmask, sizeof(uint64_t));
	resumption->next.call = resumption->has_restart_block ? restart : resumption->call;
	return has_stack_to_sleep_on(resumption) ? &resumption->next : NULL;
}

bool
resume_is_idle(const struct resumption *resumption)
{
	return resumption->plan == RESUME_WAIT || resumption->plan == RESUME_SLEEP;
}

struct resumption *
resume_interrupted(const ucontext_t *context)
{
	bool has_result;
	struct unmasked_call *call = cpu_interrupted_call(context, &has_result);

	if (!call)
		return NULL;
	struct resumption *resumption = CONTAINER_OF(call, struct resumption, next);
	long result = cpu_read(context).result;

	if (has_result && result != -EINTR)
		resume_take(resumption, result);
	else if (has_result && resumption->plan == RESUME_SLEEP)
		resumption->has_restart_block = true;
	return resumption;
}
