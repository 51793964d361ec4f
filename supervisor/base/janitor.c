#include "supervisor/base/janitor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/janitor.h"
#include "supervisor/base/subprocess.h"

#define MAX_JANITORS 32

/* While removals wait, a janitor is added this often. Most removals take far less. */
#define GROWTH_SECONDS 0.005

/* A `close` waits for its removal, which is given up after this many janitors in a row fail. */
#define MAX_FAILURES 30
#define RETRY_SECONDS 0.1

struct removal {
	TAILQ_ENTRY(removal) entry;
	char *path;
	bool keeps_folder;
	void (*done)(void *context);
	void *context;
	unsigned blockers; /* earlier removals whose paths overlap this one's */
	bool is_assigned, has_stalled;
};

struct janitor {
	struct subprocess process;
	ev_io channel;           /* its descriptor is -1 after close_channel() */
	struct removal *removal; /* or NULL */
};

static TAILQ_HEAD(removal_list, removal) removals = TAILQ_HEAD_INITIALIZER(removals);

/* The primary janitor stays when idle, since it also clears up if the supervisor is killed. */
static struct janitor janitors[MAX_JANITORS], *const primary = janitors;

static const char *scratch;
static ev_timer next_start;
static unsigned failures;

static bool
overlap(const struct removal *a, const struct removal *b)
{
	return path_is_within(a->path, b->path) || path_is_within(b->path, a->path);
}

static void
finish(struct removal *removal)
{
	for (struct removal *later = removal; (later = TAILQ_NEXT(later, entry));)
		later->blockers -= later->blockers > 0 && overlap(removal, later);
	TAILQ_REMOVE(&removals, removal, entry);
	if (removal->done)
		removal->done(removal->context);
	free(removal->path);
	free(removal);
}

static bool
start(struct janitor *janitor)
{
	char *program = path_in_prefix("lib/cellar/janitor");
	bool is_primary = janitor == primary;
	char *argv[] = {program, is_primary ? (char *)scratch : NULL, NULL};
	int pair[2] = {-1, -1};

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0)
		subprocess_spawn(&janitor->process,
		                 &(struct spawn){argv, NULL, (int[]){pair[1], -1, STDERR_FILENO}, 3,
		                                 .orphan_signal = is_primary ? 0 : SIGKILL});
	else
		subprocess_fail(&janitor->process);
	free(program);
	fd_close(&pair[1]);
	if (janitor->process.fault) {
		fd_close(&pair[0]);
		return false;
	}
	ev_io_set(&janitor->channel, pair[0], EV_READ);
	ev_io_start(EV_DEFAULT, &janitor->channel);
	return true;
}

/* The janitor finishes its work and exits, or else is killed for stalling. */
static void
close_channel(struct janitor *janitor)
{
	ev_io_stop(EV_DEFAULT, &janitor->channel);
	fd_close(&janitor->channel.fd);
	subprocess_expect_progress(&janitor->process, true);
}

/* If the janitor has died or could not start, on_ended() takes the removal back. */
static void
assign(struct janitor *janitor, struct removal *removal)
{
	char *packet =
	    xasprintf("%s%s", removal->path, removal->keeps_folder ? JANITOR_CONTENTS : "");

	janitor->removal = removal;
	removal->is_assigned = true;
	subprocess_expect_progress(&janitor->process, true);
	if (fd_send(janitor->channel.fd, packet, strlen(packet), NULL) < 0)
		subprocess_kill(&janitor->process);
	free(packet);
}

static struct removal *
first_ready(void)
{
	struct removal *removal;

	TAILQ_FOREACH (removal, &removals, entry)
		if (!removal->is_assigned && removal->blockers == 0)
			break;
	return removal;
}

/* The janitor that should be started next, or NULL. */
static struct janitor *
next_to_start(void)
{
	if (!first_ready())
		return primary->process.is_running || failures >= MAX_FAILURES ? NULL : primary;
	for (size_t i = 0; i < MAX_JANITORS; i++)
		if (!janitors[i].process.is_running)
			return &janitors[i];
	return NULL;
}

static void
start_after(double seconds)
{
	next_start.repeat = seconds;
	ev_timer_again(EV_DEFAULT, &next_start);
}

static void
dispatch(void)
{
	for (struct janitor *janitor = janitors; janitor < janitors + MAX_JANITORS; janitor++) {
		if (janitor->channel.fd < 0 || janitor->removal)
			continue;
		struct removal *removal = first_ready();

		if (removal)
			assign(janitor, removal);
		else if (janitor != primary)
			close_channel(janitor);
	}
	if (!next_to_start())
		ev_timer_stop(EV_DEFAULT, &next_start);
	else if (!ev_is_active(&next_start))
		start_after(GROWTH_SECONDS);
}

static void
on_next_start(struct ev_loop *loop, ev_timer *timer, int events UNUSED)
{
	struct janitor *janitor = next_to_start();
	struct removal *removal = first_ready();

	ev_timer_stop(loop, timer);
	if (janitor)
		start(janitor);
	if (janitor && removal)
		assign(janitor, removal);
	dispatch();
}

static void
on_answer(struct ev_loop *loop UNUSED, ev_io *channel, int events UNUSED)
{
	struct janitor *janitor = CONTAINER_OF(channel, struct janitor, channel);
	struct removal *removal = janitor->removal;

	if (TEMP_FAILURE_RETRY(read(channel->fd, &(char){0}, 1)) <= 0 || !removal) {
		close_channel(janitor);
		return;
	}
	failures = 0;
	janitor->removal = NULL;
	subprocess_expect_progress(&janitor->process, false);
	finish(removal);
	dispatch();
}

static void
on_ended(struct subprocess *process)
{
	struct janitor *janitor = CONTAINER_OF(process, struct janitor, process);
	struct removal *removal = janitor->removal;
	bool has_stalled = process->fault == SUBPROCESS_STALLED;
	bool has_failed = removal || janitor == primary || process->status != 0;
	char *how = subprocess_describe_end(process);

	if (has_failed && process->fault != SUBPROCESS_NOT_STARTED)
		log_warning("a janitor has died: it %s", how);
	janitor->removal = NULL;
	close_channel(janitor);
	subprocess_clear(process);
	if (has_failed && failures < MAX_FAILURES && ++failures < MAX_FAILURES)
		start_after(RETRY_SECONDS);
	/* Two stalls point to the file system, which would stall a third janitor too. */
	if (removal && (failures == MAX_FAILURES || (has_stalled && removal->has_stalled))) {
		log_warning("cannot have %s removed: the janitor %s", removal->path, how);
		finish(removal);
	} else if (removal) {
		removal->is_assigned = false;
		removal->has_stalled |= has_stalled;
	}
	free(how);
	dispatch();
}

bool
janitor_start(const char *folder)
{
	scratch = folder;
	ev_init(&next_start, on_next_start);
	for (size_t i = 0; i < MAX_JANITORS; i++) {
		subprocess_init(&janitors[i].process, on_ended);
		ev_io_init(&janitors[i].channel, on_answer, -1, EV_READ);
	}
	if (start(primary))
		return true;
	subprocess_clear(&primary->process);
	scratch = NULL;
	return false;
}

static void
on_nothing_removed(int events UNUSED, void *context)
{
	struct removal *removal = context;

	if (removal->done)
		removal->done(removal->context);
	free(removal);
}

static void
add(const char *path, bool keeps_folder, void (*done)(void *context), void *context)
{
	struct removal *removal = xcalloc(1, sizeof(*removal)), *earlier;

	*removal = (struct removal){.keeps_folder = keeps_folder, .done = done, .context = context};
	if (!path) {
		ev_once(EV_DEFAULT, -1, 0, 0, on_nothing_removed, removal);
		return;
	}
	removal->path = path_absolute(NULL, path);
	TAILQ_FOREACH (earlier, &removals, entry)
		removal->blockers += overlap(earlier, removal);
	TAILQ_INSERT_TAIL(&removals, removal, entry);
	dispatch();
}

void
janitor_remove(const char *path, void (*done)(void *context), void *context)
{
	add(path, false, done, context);
}

void
janitor_empty(const char *path, void (*done)(void *context), void *context)
{
	add(path, true, done, context);
}

/* Whether the janitor ran to its own end. */
static bool
close_and_wait(struct janitor *janitor)
{
	struct subprocess *process = &janitor->process;
	bool was_running = process->is_running;

	close_channel(janitor);
	subprocess_wait(process);

	bool ok = was_running && !process->fault && WIFEXITED(process->status);

	subprocess_clear(process);
	return ok;
}

void
janitor_stop(void)
{
	if (!scratch)
		return;
	ev_timer_stop(EV_DEFAULT, &next_start);
	/* The primary janitor takes over whatever is in the scratch folder. Idle janitors exit. */
	for (size_t i = 1; i < MAX_JANITORS; i++)
		if (janitors[i].removal && path_is_within(janitors[i].removal->path, scratch))
			subprocess_kill(&janitors[i].process);
	for (size_t i = 1; i < MAX_JANITORS; i++)
		close_and_wait(&janitors[i]);
	if (!close_and_wait(primary) && !(start(primary) && close_and_wait(primary)))
		log_warning("cannot have %s removed, so it is left for the next start", scratch);
	scratch = NULL;
}
