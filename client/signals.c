#include "client/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/log.h"

/* Batch schedulers send the last three ahead of a kill. */
static const int stops[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU};

static int events[2] = {-1, -1};
static volatile sig_atomic_t ending, surviving_interrupts;

static void
set_action(int number, void (*handler)(int))
{
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};

	if (sigaction(number, &action, NULL) < 0)
		fatal("cannot handle signal %d: %m", number);
}

static bool
is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void
signals_finish(void)
{
	struct sigaction action = {.sa_handler = SIG_DFL};

	if (!ending)
		return;
	if (sigaction(ending, &action, NULL) == 0)
		raise(ending);
	_exit(128 + ending);
}

static void
on_overdue(int number UNUSED)
{
	signals_finish();
}

void
signals_end_by(int number)
{
	struct sigaction action = {.sa_handler = on_overdue};
	bool first = !ending;

	if (first || ending == SIGINT)
		ending = number;
	/* A stalled reader of the output, or a stalled supervisor, must not block the exit. */
	if (first && sigaction(SIGALRM, &action, NULL) == 0)
		alarm(SECONDS_TO_FINISH);
}

bool
signals_is_stop(int number)
{
	for (size_t i = 0; i < COUNT_OF(stops); i++)
		if (number == stops[i])
			return true;
	return false;
}

static void
on_signal(int number)
{
	int saved_errno = errno;

	if (signals_is_stop(number) && !(number == SIGINT && surviving_interrupts))
		signals_end_by(number);
	/* If the pipe is full, it is readable already. */
	ssize_t written UNUSED = write(events[1], &(unsigned char){number}, 1);
	errno = saved_errno;
}

void
signals_catch(int number)
{
	if (events[0] < 0 && pipe2(events, O_CLOEXEC | O_NONBLOCK) < 0)
		fatal("cannot make a pipe: %m");
	if (!is_ignored(number))
		set_action(number, on_signal);
}

void
signals_catch_stops(void)
{
	for (size_t i = 0; i < COUNT_OF(stops); i++)
		signals_catch(stops[i]);
}

void
signals_release(int number)
{
	if (!is_ignored(number))
		set_action(number, SIG_DFL);
}

void
signals_survive_interrupts(void)
{
	surviving_interrupts = true;
	if (ending == SIGINT) {
		alarm(0);
		ending = 0;
	}
}

int
signals_fd(void)
{
	return events[0];
}

int
signals_take(void)
{
	unsigned char number;

	return events[0] >= 0 && read(events[0], &number, 1) == 1 ? number : 0;
}

bool
signals_are_ending(void)
{
	return ending != 0;
}

int
signals_ending(void)
{
	return ending;
}
