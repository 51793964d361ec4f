/*
 * The keeper: the parent of one worker, and the subreaper of all that it starts. It delivers
 * interrupts, enforces limits, reports the worker's end, and leaves nothing running when it exits.
 * See protocol/link.h.
 *
 * usage: keeper first|copy WORKER-PID, with its link on KEEPER_LINK_FD. Users do not run it.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "common/proctree.h"
#include "protocol/errors.h"
#include "worker/keeper/family.h"
#include "worker/keeper/limits.h"

static bool is_first;
static pid_t worker; /* 0 once it has been reaped */
static int deaths;   /* a descriptor that reports SIGCHLD */
static unsigned members = 1;
static bool link_ended, has_survivors;
static struct link_mark mark;
static struct finding finding;
static struct link_message last_words = {.type = LINK_ENDED};

static bool
acknowledge(void)
{
	return link_send(KEEPER_LINK_FD, &(struct link_message){.type = LINK_ACKNOWLEDGE});
}

static bool
announce(void)
{
	struct link_message message = {.type = LINK_STARTED, .mark.pid = getpid()};
	struct process self;

	/* Only a copy's start is used as a mark. */
	if (!is_first && process_read(getpid(), &self))
		message.mark.start_time = self.start_time;
	return link_send(KEEPER_LINK_FD, &message);
}

/* No signal but SIGCHLD has any effect. */
static bool
take_signals(void)
{
	sigset_t all, child;

	sigfillset(&all);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	/* SIGSTOP cannot be blocked, so the link is made to undo it whenever it has news. */
	return sigprocmask(SIG_SETMASK, &all, NULL) == 0 &&
	       fcntl(KEEPER_LINK_FD, F_SETOWN, getpid()) == 0 &&
	       fcntl(KEEPER_LINK_FD, F_SETSIG, SIGCONT) == 0 &&
	       fcntl(KEEPER_LINK_FD, F_SETFL, O_ASYNC) == 0 &&
	       (deaths = signalfd(-1, &child, SFD_NONBLOCK)) >= 0;
}

/* This and the next two return false when it is time to kill. */
static bool
look(void)
{
	finding = limits_look(worker, has_survivors, is_first ? members : 0);
	if (finding.culprit) {
		struct link_message message = {.type = LINK_BLAME,
		                               .blame = {finding.culprit, finding.resident_kb}};

		/* If this is lost, the next look finds the same. */
		(void)link_send(KEEPER_LINK_FD, &message);
		finding = (struct finding){0};
	}
	return !finding.breach;
}

static bool
obey(const struct link_message *message)
{
	bool has_any = worker || has_survivors;

	members = message->members;
	switch (message->type) {
	case LINK_INTERRUPT:
		if (worker)
			family_interrupt(worker, &message->interrupt);
		return acknowledge();
	case LINK_WATCH:
		limits_set(&message->limits);
		return !limits_may_look() || look();
	case LINK_LIMITS:
		limits_set(&message->limits);
		return true;
	case LINK_MEMBERS:
		return true;
	case LINK_CHECK:
		limits_set(&message->limits);
		return look() && acknowledge();
	case LINK_BLAME:
		if (has_any)
			finding = (struct finding){BREACH_MEMORY,
			                           .resident_kb = message->blame.resident_kb};
		return !has_any;
	case LINK_SPARE:
		mark = message->mark;
		return true;
	case LINK_KILL:
		mark = message->mark;
		return !has_any;
	default:
		return !has_any;
	}
}

static bool
take_orders(void)
{
	struct link_message message;
	int got;

	while ((got = link_receive(KEEPER_LINK_FD, &message)) > 0)
		if (!obey(&message))
			return false;
	link_ended = got < 0;
	return !link_ended;
}

/* Returns when the worker or the last survivor has ended, or when it is time to kill. */
static void
keep(void)
{
	struct pollfd events[] = {{KEEPER_LINK_FD, .events = POLLIN}, {deaths, .events = POLLIN}};
	struct signalfd_siginfo death;

	for (bool has_news = true; !family_reap(worker, &last_words.end);
	     has_news = events[1].revents) {
		if (has_survivors && has_news && !family_has_survivors())
			return;

		int ready = TEMP_FAILURE_RETRY(poll(events, COUNT_OF(events), limits_rest_ms()));

		if (ready < 0 || (events[0].revents && !take_orders()) ||
		    (events[1].revents && read(deaths, &death, sizeof(death)) < 0 &&
		     errno != EAGAIN) ||
		    (!events[0].revents && limits_may_look() && !look()))
			return;
	}
	worker = 0;
}

/* A tracer of the source can come along with the fork, before we can shut it out. */
static bool
is_traced(void)
{
	struct buf status = {0};
	bool traced = !file_read("/proc/self/status", MIB, &status) ||
	              !strstr(buf_string(&status), "\nTracerPid:\t0\n");

	buf_free(&status);
	return traced;
}

static bool
may_spare_copies(void)
{
	return !is_first || (members > 1 && !link_ended && !finding.by_family);
}

/* Kills what is not to survive, and reports. False if nobody hears. */
static bool
sweep(void)
{
	struct link_end *end = &last_words.end;

	if (link_ended || !may_spare_copies() || (has_survivors && finding.breach))
		mark = (struct link_mark){0};
	bool has_spared = family_sweep(worker, may_spare_copies(), mark, end);

	worker = 0;
	if (mark.pid && finding.breach && limits_are_broken_by_survivors()) {
		mark = (struct link_mark){0};
		has_spared = family_sweep(0, true, mark, end);
	}
	if (has_survivors) {
		end->survivors_breach = finding.breach;
	} else {
		end->breach = finding.breach;
		end->peak_rss_kb = MAX(end->peak_rss_kb, finding.resident_kb);
	}
	has_survivors = mark.pid && has_spared;
	end->spared = has_survivors ? mark : (struct link_mark){0};
	return link_send(KEEPER_LINK_FD, &last_words);
}

int
main(int argc, char **argv)
{
	worker = argc == 3 ? (pid_t)strtol(argv[2], NULL, 10) : 0;
	if (worker <= 1)
		fatal("this program is run by the supervisor");
	is_first = strcmp(argv[1], "first") == 0;
	/* Not dumpable, so that a cell cannot reach the link or our memory through /proc. */
	if (!take_signals() || prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NAME, KEEPER_NAME) < 0)
		fatal("cannot start: %m");

	if (!is_first && is_traced()) {
		link_report_failure(
		    KEEPER_LINK_FD, ERROR_LIMIT,
		    "the kernel cannot be copied while a tracer follows its forks, as "
		    "strace -f does; end the tracer first");
		_exit(1);
	}
	if (announce())
		keep();

	/* A copy may have been ordered, or a mark given, since the link was last read. */
	if (!worker)
		(void)take_orders();

	bool heard = sweep();

	while (has_survivors) {
		finding = (struct finding){0};
		link_ended |= !heard;
		if (heard)
			keep();
		heard = sweep();
	}
	if (is_first && may_spare_copies()) {
		if (heard)
			keep();
		family_sweep(0, false, (struct link_mark){0}, &last_words.end);
	}
	/* Not exit(): LeakSanitizer cannot inspect a process that is not dumpable. */
	_exit(heard ? 0 : 1);
}
