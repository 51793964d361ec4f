#include "supervisor/base/janitor.h"

#include <errno.h>
#include <ev.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/path.h"
#include "common/spawn.h"
#include "protocol/janitor.h"

/* A `close` waits for its removal, so after this many in a row the work is given up. */
#define MAX_SETBACKS 30
#define RETRY_SECONDS 0.1

struct removal {
	STAILQ_ENTRY(removal) entry;
	char *path;
	void (*done)(void *context);
	void *context;
};

/* Unless `retry` is running, the janitor has the first of these. */
static STAILQ_HEAD(, removal) removals = STAILQ_HEAD_INITIALIZER(removals);
static const char *scratch;
static int channel = -1;
static pid_t janitor;
static ev_io answers;
static ev_timer retry;
static unsigned setbacks;

static bool
hire(void)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return false;
	char *program = path_in_prefix("lib/cellar/janitor");

	janitor = spawn(&(struct spawn){(char *[]){program, (char *)scratch, NULL}, NULL,
	                                (int[]){pair[1], -1, STDERR_FILENO}, 3, 0});
	free(program);
	fd_close(&pair[1]);
	if (janitor < 0) {
		fd_close(&pair[0]);
		return false;
	}
	channel = pair[0];
	ev_io_set(&answers, channel, EV_READ);
	ev_io_start(EV_DEFAULT, &answers);
	return true;
}

static void
try_again(const char *cause)
{
	const struct removal *removal = STAILQ_FIRST(&removals);

	if (setbacks < MAX_SETBACKS) {
		setbacks++;
		ev_timer_again(EV_DEFAULT, &retry);
	} else if (removal) {
		log_warning("cannot have %s removed: %s", removal->path, cause);
		ev_feed_event(EV_DEFAULT, &answers, EV_CUSTOM);
	}
}

/* One is hired even with nothing to do, since it also clears up if we are killed. */
static void
hand_over_first(void)
{
	const struct removal *removal = STAILQ_FIRST(&removals);

	ev_timer_stop(EV_DEFAULT, &retry);
	if ((channel < 0 && !hire()) ||
	    (removal && fd_send(channel, removal->path, strlen(removal->path), NULL) < 0))
		try_again(strerror(errno));
}

static void
on_retry(struct ev_loop *loop UNUSED, ev_timer *timer UNUSED, int events UNUSED)
{
	hand_over_first();
}

static void
on_answer(struct ev_loop *loop, ev_io *watcher, int events)
{
	struct removal *removal = STAILQ_FIRST(&removals);
	char byte;

	if ((events & EV_READ) && TEMP_FAILURE_RETRY(read(channel, &byte, 1)) <= 0) {
		log_warning("the janitor has died");
		ev_io_stop(loop, watcher);
		fd_close(&channel);
		try_again("the janitor keeps dying");
		return;
	}
	if (events & EV_READ)
		setbacks = 0;
	if (!removal)
		return;
	STAILQ_REMOVE_HEAD(&removals, entry);
	if (!STAILQ_EMPTY(&removals))
		hand_over_first();
	if (removal->done)
		removal->done(removal->context);
	free(removal->path);
	free(removal);
}

bool
janitor_start(const char *folder)
{
	scratch = folder;
	ev_init(&answers, on_answer);
	ev_timer_init(&retry, on_retry, 0, RETRY_SECONDS);
	if (hire())
		return true;
	scratch = NULL;
	return false;
}

void
janitor_remove(const char *path, void (*done)(void *context), void *context)
{
	struct removal *removal = xcalloc(1, sizeof(*removal));

	*removal = (struct removal){
	    .path = xstrdup(path ?: JANITOR_NOTHING), .done = done, .context = context};
	STAILQ_INSERT_TAIL(&removals, removal, entry);
	if (removal == STAILQ_FIRST(&removals))
		hand_over_first();
}

void
janitor_empty(const char *path)
{
	char *contents = xasprintf("%s" JANITOR_CONTENTS, path);

	janitor_remove(contents, NULL, NULL);
	free(contents);
}

void
janitor_stop(void)
{
	if (!scratch || (channel < 0 && !hire()))
		return;
	ev_timer_stop(EV_DEFAULT, &retry);
	ev_io_stop(EV_DEFAULT, &answers);
	fd_close(&channel);
	if (TEMP_FAILURE_RETRY(waitpid(janitor, NULL, 0)) < 0 && errno != ECHILD)
		log_warning("cannot wait for the janitor: %m");
}
