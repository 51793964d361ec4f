#include "worker/keeper/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "common/proctree.h"
#include "protocol/errors.h"
#include "protocol/forward.h"
#include "worker/keeper/descendants.h"
#include "worker/keeper/limits.h"
#include "worker/keeper/renames.h"

static bool is_first, is_process;
static keeper_joiner *joiner;
static pid_t worker; /* 0 once it has been reaped */
static int sigchld;  /* a descriptor that reports SIGCHLD */
static int listeners[2] = {-1, -1};
static unsigned members = 1;
static bool link_ended, has_survivors;
static struct link_cutoff cutoff;
static struct limit_result result;
static struct link_message report = {.type = LINK_ENDED};

static bool
acknowledge(void)
{
	return link_send(KEEPER_LINK_FD, &(struct link_message){.type = LINK_ACKNOWLEDGE});
}

static bool
send_started(void)
{
	struct link_message message = {.type = LINK_STARTED, .cutoff.pid = getpid()};
	struct process self;

	/* Only a copy's start is used as a cutoff. */
	if (!is_first && process_read(getpid(), &self))
		message.cutoff.start_time = self.start_time;
	return link_send(KEEPER_LINK_FD, &message);
}

/* No signal but SIGCHLD has any effect. */
static bool
block_signals(void)
{
	sigset_t all, child;

	sigfillset(&all);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	/* SIGSTOP cannot be blocked, so each message on the link raises SIGCONT. */
	return sigprocmask(SIG_SETMASK, &all, NULL) == 0 &&
	       fcntl(KEEPER_LINK_FD, F_SETOWN, getpid()) == 0 &&
	       fcntl(KEEPER_LINK_FD, F_SETSIG, SIGCONT) == 0 &&
	       fcntl(KEEPER_LINK_FD, F_SETFL, O_ASYNC | O_NONBLOCK) == 0 &&
	       (sigchld = signalfd(-1, &child, SFD_NONBLOCK)) >= 0;
}

/* This function, handle_message() and read_link() return false if the worker must be killed. */
static bool
check_limits(void)
{
	result = limits_check(worker, has_survivors, is_first ? members : 0);
	if (result.victim) {
		struct link_message message = {.type = LINK_OOM_KILL,
		                               .oom_kill = {result.victim, result.resident_kb}};

		/* If the message is lost, the next check sends it again. */
		(void)link_send(KEEPER_LINK_FD, &message);
		result = (struct limit_result){0};
	}
	return !result.breach;
}

/* After a failure the receiver sees the socket's end, and reports that. */
static void
send_network(int socket)
{
	struct fd_parcel parcel = {{open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)}, 1};

	if (parcel.fds[0] >= 0)
		(void)fd_send(socket, &(char){FORWARD_IN_SANDBOX}, 1, &parcel);
	fd_parcel_close(&parcel);
}

static bool
handle_message(const struct link_message *message, const struct fd_parcel *parcel)
{
	bool has_any = worker || has_survivors;

	members = message->members;
	switch (message->type) {
	case LINK_INTERRUPT:
		if (worker)
			descendants_interrupt(worker, &message->interrupt);
		return acknowledge();
	case LINK_SIGNAL:
		if (worker)
			descendants_signal(worker, message->signal);
		return true;
	case LINK_WATCH:
		limits_set(&message->limits);
		return !limits_check_is_due() || check_limits();
	case LINK_LIMITS:
		limits_set(&message->limits);
		return true;
	case LINK_MEMBERS:
		return true;
	case LINK_JOIN:
		if (joiner)
			joiner(parcel);
		return true;
	case LINK_NETWORK:
		if (parcel->count == 1)
			send_network(parcel->fds[0]);
		return true;
	case LINK_CHECK:
		limits_set(&message->limits);
		return check_limits() && acknowledge();
	case LINK_OOM_KILL:
		if (has_any)
			result = (struct limit_result){
			    message->oom_kill.resident_kb ? BREACH_MEMORY : BREACH_PROCESSES,
			    .resident_kb = message->oom_kill.resident_kb};
		return !has_any;
	case LINK_CUTOFF:
		cutoff = message->cutoff;
		return true;
	case LINK_KILL:
		cutoff = message->cutoff;
		return !has_any;
	default:
		return !has_any;
	}
}

static bool
read_link(void)
{
	struct link_message message;
	struct fd_parcel parcel;
	int got;

	while ((got = link_receive(KEEPER_LINK_FD, &message, &parcel)) > 0) {
		bool may_live = handle_message(&message, &parcel);

		fd_parcel_close(&parcel);
		if (!may_live)
			return false;
	}
	link_ended = got < 0;
	return !link_ended;
}

void
keeper_serve_renames(int listener)
{
	if (listener >= 0)
		listeners[listeners[0] >= 0] = listener;
}

/* Returns as poll(2) does, for the link and SIGCHLD. A listener hangs up after its last process. */
static int
await_events(struct pollfd events[2 + COUNT_OF(listeners)])
{
	for (size_t i = 0; i < COUNT_OF(listeners); i++)
		events[2 + i] = (struct pollfd){listeners[i], .events = POLLIN};

	int ready = TEMP_FAILURE_RETRY(poll(events, 2 + COUNT_OF(listeners), limits_interval_ms()));

	for (size_t i = 0; ready > 0 && i < COUNT_OF(listeners); i++) {
		if (events[2 + i].revents & POLLIN)
			renames_serve(listeners[i]);
		else if (events[2 + i].revents)
			fd_close(&listeners[i]);
	}
	return ready;
}

/* Returns when the worker or the last survivor has ended, or must be killed. */
static void
supervise(void)
{
	struct pollfd events[2 + COUNT_OF(listeners)] = {{KEEPER_LINK_FD, .events = POLLIN},
	                                                 {sigchld, .events = POLLIN}};
	struct signalfd_siginfo info;

	/* A wait(2) visits every child, and the first keeper has a child for each copy. */
	for (bool got_sigchld = true; !got_sigchld || !descendants_reap(worker, &report.end);
	     got_sigchld = events[1].revents) {
		if (has_survivors && got_sigchld && !descendants_exist())
			return;

		int ready = await_events(events);

		if (ready < 0 || (events[0].revents && !read_link()) ||
		    (events[1].revents && read(sigchld, &info, sizeof(info)) < 0 &&
		     errno != EAGAIN) ||
		    (!events[0].revents && limits_check_is_due() && !check_limits()))
			return;
	}
	worker = 0;
}

/* A tracer of the source can come along with the fork, before PR_SET_DUMPABLE is cleared. */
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
	bool has_company = members > 1 || (is_process && cutoff.pid);

	return !is_first || (has_company && !link_ended && !result.by_family);
}

/* Kills all but the copies and survivors that are to stay, and sends ENDED. False if that fails. */
static bool
kill_and_report(void)
{
	struct link_end *end = &report.end;

	if (link_ended || !may_spare_copies() || (has_survivors && result.breach))
		cutoff = (struct link_cutoff){0};
	bool has_spared = descendants_kill(worker, may_spare_copies(), cutoff, end);

	worker = 0;
	if (cutoff.pid && result.breach && limits_exceeded_by_survivors()) {
		cutoff = (struct link_cutoff){0};
		has_spared = descendants_kill(0, true, cutoff, end);
	}
	if (has_survivors) {
		end->survivors_breach = result.breach;
	} else {
		end->breach = result.breach;
		end->peak_rss_kb = MAX(end->peak_rss_kb, result.resident_kb);
	}
	has_survivors = cutoff.pid && has_spared;
	end->spared = has_survivors ? cutoff : (struct link_cutoff){0};
	return link_send(KEEPER_LINK_FD, &report);
}

noreturn void
keeper_run(pid_t first_worker, bool is_first_of_family, keeper_joiner *on_join)
{
	worker = first_worker;
	is_first = is_first_of_family;
	joiner = on_join;
	/* Not dumpable, so that a cell cannot reach the link or our memory through /proc. */
	if (!block_signals() || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    prctl(PR_SET_NAME, KEEPER_NAME) < 0)
		fatal("cannot start: %m");

	if (!is_first && !is_process && is_traced()) {
		link_report_failure(
		    KEEPER_LINK_FD, ERROR_LIMIT,
		    "the kernel cannot be copied while a tracer follows its forks, as "
		    "strace -f does; end the tracer first");
		_exit(1);
	}
	if (is_process || send_started())
		supervise();

	if (!worker && is_process)
		cutoff = LINK_SPARE_ALL;
	/* A copy may have been ordered, or a cutoff given, since the link was last read. */
	if (!worker)
		(void)read_link();

	bool is_connected = kill_and_report();

	while (has_survivors) {
		result = (struct limit_result){0};
		link_ended |= !is_connected;
		if (is_connected)
			supervise();
		is_connected = kill_and_report();
	}
	if (is_first && may_spare_copies()) {
		if (is_connected)
			supervise();
		descendants_kill(0, false, (struct link_cutoff){0}, &report.end);
	}
	/* Not exit(): LeakSanitizer cannot inspect a process that is not dumpable. */
	_exit(is_connected ? 0 : 1);
}

noreturn void
keeper_run_process(pid_t process, bool is_first_of_family)
{
	/* The parent's state. Forgetting it is quicker than executing the keeper's program. */
	listeners[0] = listeners[1] = -1;
	members = 1;
	has_survivors = false;
	cutoff = (struct link_cutoff){0};
	result = (struct limit_result){0};
	report.end = (struct link_end){0};
	limits_forget();

	is_process = true;
	keeper_run(process, is_first_of_family, NULL);
}
