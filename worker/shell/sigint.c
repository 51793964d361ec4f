#include "worker/shell/sigint.h"

#include "common/log.h"
#include "worker/interpose.h"
#include "worker/interrupts.h"
#include "worker/shell/bash.h"

static bool holding;
static SigHandler *volatile bash_handler;
static volatile sig_atomic_t was_sent;

/* Where a script would die, a worker abandons its command as an interactive bash does. */
static void
record_handler(SigHandler *handler)
{
	bash_handler =
	    handler == SIG_DFL || handler == termsig_sighandler ? sigint_sighandler : handler;
}

static int
on_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	SigHandler *before = bash_handler;

	if (number != SIGINT || !holding)
		return sigaction(number, action, old);
	if (action)
		record_handler(action->sa_handler);
	if (old)
		*old = (struct sigaction){.sa_handler = before};
	return 0;
}

static void
on_interrupt(int number, siginfo_t *info, void *context UNUSED)
{
	/*
	 * The keeper queues its signal and the gate raises it; `kill -INT $$` does neither. After a
	 * real interrupt, no signal may reach a trap, because bash forgets an interrupt once a trap
	 * has run.
	 */
	if (was_sent || info->si_code == SI_QUEUE || info->si_code == SI_TKILL) {
		was_sent = interrupt_state = 1;
		if (wait_intr_flag)
			wait_signal_received = number;
	} else if (bash_handler != SIG_IGN) {
		bash_handler(number);
	}
}

void
sigint_install(void)
{
	interpose_program("sigaction", NULL, on_sigaction);
}

void
sigint_hold(void)
{
	struct sigaction ours = {.sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO}, old;

	if (sigaction(SIGINT, &ours, &old) < 0 || !interrupts_guard())
		fatal("cannot handle SIGINT: %m");
	record_handler(old.sa_handler);
	holding = true;
}

void
sigint_release(void)
{
	struct sigaction action = {.sa_handler =
	                               bash_handler == sigint_sighandler ? SIG_DFL : bash_handler};

	if (!holding)
		return;
	holding = false;
	/* A child that is forked just after an interrupt has missed the keeper's signal. */
	if (sigaction(SIGINT, &action, NULL) < 0 || (interrupt_state && raise(SIGINT) != 0))
		fatal("cannot hand SIGINT to a subshell: %m");
}

void
sigint_open(void)
{
	was_sent = 0;
	interrupts_open();
}

void
sigint_close(void)
{
	interrupts_close();
	interrupt_state = 0;
}

bool
sigint_was_sent(void)
{
	return was_sent;
}
