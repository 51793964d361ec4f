#include "worker/interrupts.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "common/log.h"

/*
 * An interpreter only notes a signal, and checks for it later. If the interpreter blocks in
 * between, it would sleep through the interrupt, so a second, empty signal follows to wake it.
 */
#define WAKEUP_SIGNAL SIGRTMAX
#define WAKEUP_AFTER_NS 20000000

static struct sigaction inner;
static pid_t worker;
static timer_t wakeup_timer;
static atomic_uint depth, current_job, interrupted_job;
static atomic_bool is_wakeup_armed, is_idling;

static void
set_wakeup(long nanoseconds)
{
	struct itimerspec when = {.it_value.tv_nsec = nanoseconds};

	is_wakeup_armed = timer_settime(wakeup_timer, 0, &when, NULL) == 0 && nanoseconds > 0;
}

static void
on_wakeup(int number UNUSED)
{
}

static void
on_interrupt(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	bool from_keeper = info->si_code == SI_QUEUE;
	unsigned job = from_keeper ? (unsigned)info->si_value.sival_int : current_job;
	bool in_worker = getpid() == worker;

	if (from_keeper && (is_idling || depth == 0 || job != current_job))
		interrupted_job = job;
	if (!in_worker || (depth > 0 && (is_idling ? job != current_job : job == current_job))) {
		if (in_worker && from_keeper)
			set_wakeup(WAKEUP_AFTER_NS);
		if (inner.sa_flags & SA_SIGINFO)
			inner.sa_sigaction(number, info, context);
		else
			inner.sa_handler(number);
	}
	errno = saved_errno;
}

static void
prepare_wakeup(void)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = WAKEUP_SIGNAL};

	worker = getpid();
	if (sigaction(WAKEUP_SIGNAL, &(struct sigaction){.sa_handler = on_wakeup}, NULL) < 0 ||
	    timer_create(CLOCK_MONOTONIC, &event, &wakeup_timer) < 0)
		fatal("cannot prepare for interrupts: %m");
}

bool
interrupts_guard(void)
{
	struct sigaction found;

	if (!worker)
		prepare_wakeup();
	if (sigaction(SIGINT, NULL, &found) < 0)
		fatal("cannot look at SIGINT: %m");
	if (found.sa_handler == SIG_IGN || found.sa_handler == SIG_DFL)
		return false;
	/* Code that saves and restores a handler with signal(3) loses the flag. */
	if (found.sa_sigaction != on_interrupt)
		inner = found;
	else if (found.sa_flags & SA_SIGINFO)
		return true;
	found.sa_sigaction = on_interrupt;
	found.sa_flags = SA_SIGINFO | SA_ONSTACK;
	if (sigaction(SIGINT, &found, NULL) < 0)
		fatal("cannot handle SIGINT: %m");
	return true;
}

void
interrupts_unblock(void)
{
	sigset_t set;

	if (sigemptyset(&set) < 0 || sigaddset(&set, SIGINT) < 0 ||
	    sigaddset(&set, WAKEUP_SIGNAL) < 0 || sigprocmask(SIG_UNBLOCK, &set, NULL) < 0)
		fatal("cannot unblock SIGINT: %m");
}

void
interrupts_begin_job(uint32_t number)
{
	current_job = number;
	is_idling = false;
}

void
interrupts_begin_idling(void)
{
	is_idling = true;
}

void
interrupts_open(void)
{
	depth++;
	if (interrupted_job == current_job && current_job != 0 && !is_idling) {
		interrupted_job = 0;
		if (raise(SIGINT) != 0)
			fatal("cannot pass on an interrupt: %m");
	}
}

void
interrupts_close(void)
{
	if (--depth == 0 && is_wakeup_armed)
		set_wakeup(0);
}

void
interrupts_begin_copy(void)
{
	current_job = interrupted_job = 0;
	if (worker)
		prepare_wakeup();
}
