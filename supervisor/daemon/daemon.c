#include "supervisor/daemon/daemon.h"

#include <signal.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"
#include "protocol/json_write.h"
#include "protocol/link.h"
#include "supervisor/backend/cleanup.h"
#include "supervisor/backend/helper.h"
#include "supervisor/backend/remote_sandbox.h"
#include "supervisor/base/deadline.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/base/home.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/config/settings.h"
#include "supervisor/kernel/caches.h"
#include "supervisor/kernel/spare.h"
#include "supervisor/kernel/template.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/net/listener.h"
#include "supervisor/permissions/connection_log.h"
#include "supervisor/plan/planning.h"
#include "supervisor/remote/durable.h"
#include "supervisor/sandbox/confinement.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/routing.h"

/* How long clients have to read their last answers. */
#define DRAIN_SECONDS 5
#define DRAIN_REPEAT_SECONDS 0.1

#define DURABLE_CHECK_SECONDS 0.1
#define KEEPERS_SECONDS 1

static const struct options *command_line;
static double started, last_used;
static bool stopping, is_drain_over;
static ev_timer watchdog, idle_poll;
static struct deadline idle_exit, drain;

static void
notify_manager(const char *state)
{
	int result = command_line && command_line->mode == MODE_LISTEN ? sd_notify(0, state) : 0;

	if (result < 0)
		log_warning("cannot notify the service manager: %s", strerror(-result));
}

static bool
is_same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static void
reconsider_sessions(void)
{
	struct session *session;

	TAILQ_FOREACH (session, &sessions, entry)
		if (session->ops->reconsider)
			session->ops->reconsider(session);
}

bool
daemon_reload(struct buf *why)
{
	char *reloading = xasprintf("RELOADING=1\nMONOTONIC_USEC=%.0f", clock_now() * 1e6);
	struct settings loaded;
	bool ok;

	notify_manager(reloading);
	free(reloading);
	if ((ok = settings_load(command_line, &loaded, why))) {
		if (!is_same_text(loaded.home, settings.home))
			log_warning("a new home takes effect at the next start");
		settings_free(&settings);
		settings = loaded;
		confinement_configure();
		spares_discard();
		plans_forget();
		templates_retire();
		durable_retire();
		reconsider_sessions();
		log_info("reloaded %s", settings.file ?: "the default settings");
	} else {
		log_warning("%s; the settings in force are kept" SEE_RUNBOOK("bad-configuration"),
		            buf_string(why));
	}
	notify_manager("READY=1");
	return ok;
}

static void
on_signal(struct ev_loop *loop UNUSED, ev_signal *watcher, int events UNUSED)
{
	struct buf why = {0};

	if (watcher->signum != SIGHUP)
		daemon_stop(watcher->signum == SIGTERM ? "SIGTERM" : "SIGINT");
	else if (!stopping)
		daemon_reload(&why);
	buf_free(&why);
}

void
daemon_catch_signals(const struct options *options)
{
	static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
	static ev_signal watchers[COUNT_OF(numbers)];

	command_line = options;
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		ev_signal_init(&watchers[i], on_signal, numbers[i]);
		ev_signal_start(EV_DEFAULT, &watchers[i]);
	}
}

static void
on_drain_over(struct deadline *deadline)
{
	deadline_set(deadline, DRAIN_REPEAT_SECONDS);
	is_drain_over = true;
	helper_calls_cancel_all();
}

static void
on_stopping_turn(struct ev_loop *loop, ev_prepare *watcher UNUSED, int events UNUSED)
{
	connection_log_flush(NULL);
	/* Workers have deadlines of their own. */
	if (sessions_are_gone() && workers_count() == 0 && forked_jobs_count() == 0 &&
	    helper_calls_are_over() && helpers_count() == 0 && !cleanups_are_pausing() &&
	    (is_drain_over || (connections_settled() && remote_sandboxes_are_gone())))
		ev_break(loop, EVBREAK_ALL);
}

static void
end_sessions(void)
{
	home_set_serving(false);
	listeners_close();
	spares_discard();
	durable_retire();
	sessions_shut_down();
}

void
daemon_stop(const char *reason)
{
	static ev_prepare each_turn;

	if (stopping)
		return;
	stopping = true;
	if (command_line->mode != MODE_STDIO)
		log_info("stopping: %s", reason);
	notify_manager("STOPPING=1");
	end_sessions();

	ev_timer_stop(EV_DEFAULT, &idle_poll);
	deadline_stop(&idle_exit);
	deadline_init(&drain, on_drain_over);
	deadline_set(&drain, DRAIN_SECONDS);
	ev_prepare_init(&each_turn, on_stopping_turn);
	ev_prepare_start(EV_DEFAULT, &each_turn);
}

bool
daemon_is_stopping(void)
{
	return stopping;
}

double
daemon_uptime(void)
{
	return clock_now() - started;
}

/* The reason to stop for being idle, or NULL. */
static const char *
check_idle(void)
{
	double now = ev_now(EV_DEFAULT),
	       unused = now - MAX(last_used, connections_last_departure());

	if (connections_count() > 0 || (registry_count() > 0 && !settings.is_durable))
		last_used = now;
	else if (registry_count() == 0 && unused >= command_line->exit_idle)
		return "it has had no session and no client for a while";
	else if (registry_count() > 0 && settings.orphan_timeout > 0 &&
	         unused >= settings.orphan_timeout)
		return "no supervisor has adopted its sessions";
	return NULL;
}

static void
on_idle_exit(struct deadline *deadline)
{
	const char *reason = check_idle();

	deadline_stop(deadline);
	if (reason)
		daemon_stop(reason);
}

/* A deadline wakes the loop twice, so is set only at the end, to admit a client just in time. */
static void
on_idle_poll(struct ev_loop *loop UNUSED, ev_timer *timer UNUSED, int events UNUSED)
{
	if (check_idle() && deadline_left(&idle_exit) == 0)
		deadline_set(&idle_exit, DEADLINE_NOW);
}

static void
on_watchdog(struct ev_loop *loop UNUSED, ev_timer *timer UNUSED, int events UNUSED)
{
	notify_manager("WATCHDOG=1");
}

static void
announce_readiness(void)
{
	int ready_fd = command_line->ready_fd;
	uint64_t microseconds;

	home_set_serving(true);
	if (command_line->mode == MODE_LISTEN)
		log_info("serving on %s", listeners_address());
	if (ready_fd >= 0 && !fd_write_all(ready_fd, "\n", 1))
		log_warning("cannot write to descriptor %d: %m", ready_fd);
	fd_close(&ready_fd);
	notify_manager("READY=1");
	if (sd_watchdog_enabled(0, &microseconds) > 0) {
		ev_timer_init(&watchdog, on_watchdog, 0, (double)microseconds / 3e6);
		ev_timer_start(EV_DEFAULT, &watchdog);
	}
}

void
daemon_run(void)
{
	started = clock_now();
	ev_now_update(EV_DEFAULT);
	last_used = ev_now(EV_DEFAULT);
	deadline_init(&idle_exit, on_idle_exit);
	ev_timer_init(&idle_poll, on_idle_poll, 0,
	              settings.is_durable ? DURABLE_CHECK_SECONDS : command_line->exit_idle / 10);
	ev_timer_again(EV_DEFAULT, &idle_poll);
	/* A signal may have come during start-up. */
	if (!stopping)
		announce_readiness();
	else
		end_sessions();
	ev_run(EV_DEFAULT, 0);
	remote_sandboxes_report_remaining();
	caches_stop();
	templates_stop();
	/* These exit once their sockets have closed, and are our children by now. */
	children_await(BUILDER_NAME, KEEPERS_SECONDS);
	children_await(KEEPER_NAME, KEEPERS_SECONDS);
}

void
daemon_put_identity(struct buf *out)
{
	json_put_string(out, "version", CELLAR_VERSION);
	json_put_integer(out, "pid", getpid());
	json_put_string(out, "sandbox", sandbox_mode_names[settings.sandbox]);
}
