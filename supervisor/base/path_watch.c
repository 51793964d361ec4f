#include "supervisor/base/path_watch.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/path.h"

/* Lets an `rm -r` finish, which would fail on a folder that is made again behind it. */
#define SETTLE_SECONDS 0.25
#define RETRY_SECONDS 1

#define ANCESTOR_EVENTS (IN_MOVE_SELF | IN_DELETE_SELF)

/* IN_ATTRIB is the only sign that a file which is still open has been unlinked. */
#define DEEPEST_EVENTS (ANCESTOR_EVENTS | IN_ATTRIB | IN_CREATE | IN_MOVED_TO)

static struct strlist watched;
static path_check *checker;
static int inotify = -1, mounts = -1, epoll = -1;
static int *watches;
static size_t watch_count;
static ev_io changes;
static ev_timer delay;

static void
check_after(double seconds)
{
	delay.repeat = seconds;
	ev_timer_again(EV_DEFAULT, &delay);
}

/* Watches as much of a path as exists. False if the user has no watches left. */
static bool
add_watches(const char *whole)
{
	char *path = xstrdup(whole);
	uint32_t events = DEEPEST_EVENTS;
	bool ok = true;

	for (; ok && strcmp(path, "/") != 0; replace_string(&path, path_parent(path))) {
		int watch = inotify_add_watch(inotify, path, events | IN_MASK_ADD);

		if (watch < 0) {
			ok = errno != ENOSPC && errno != ENOMEM;
			continue;
		}
		watches = xreallocarray(watches, watch_count + 1, sizeof(*watches));
		watches[watch_count++] = watch;
		events = ANCESTOR_EVENTS;
	}
	free(path);
	return ok;
}

static bool
renew_watches(void)
{
	char events[sizeof(struct inotify_event) + NAME_MAX + 1];
	bool ok = true;

	/* A watch may have gone with its file, or be listed twice. */
	while (watch_count > 0)
		(void)inotify_rm_watch(inotify, watches[--watch_count]);
	while (read(inotify, events, sizeof(events)) > 0)
		continue;
	for (size_t i = 0; ok && i < watched.count; i++)
		ok = add_watches(watched.items[i]);
	return ok;
}

/* The watches come first, so that no change falls between them and the check. */
static void
on_delay(struct ev_loop *loop, ev_timer *timer UNUSED, int events UNUSED)
{
	bool is_watching = epoll >= 0 && renew_watches();

	if (is_watching)
		ev_io_start(loop, &changes);
	check_after(checker() || !is_watching ? RETRY_SECONDS : 0);
}

static void
on_change(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	ev_io_stop(loop, watcher);
	check_after(SETTLE_SECONDS);
}

static void
close_sources(void)
{
	fd_close(&epoll);
	fd_close(&mounts);
	fd_close(&inotify);
}

/*
 * inotify reports neither a mount nor a lazy unmount. The mount table does, with EPOLLPRI, for
 * which libev cannot wait; so libev waits for an epoll that holds both.
 */
static bool
open_sources(void)
{
	return (inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) >= 0 &&
	       (mounts = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC)) >= 0 &&
	       (epoll = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
	       epoll_ctl(epoll, EPOLL_CTL_ADD, inotify, &(struct epoll_event){.events = EPOLLIN}) ==
	           0 &&
	       epoll_ctl(epoll, EPOLL_CTL_ADD, mounts, &(struct epoll_event){.events = EPOLLPRI}) ==
	           0;
}

void
path_watch_start(const struct strlist *paths, path_check *check)
{
	strlist_add_all(&watched, paths);
	checker = check;
	if (!open_sources()) {
		log_info("cannot watch for removed sockets (%m), so they are checked every second");
		close_sources();
	}
	ev_io_init(&changes, on_change, epoll, EV_READ);
	ev_init(&delay, on_delay);
	check_after(SETTLE_SECONDS);
}

void
path_watch_stop(void)
{
	ev_io_stop(EV_DEFAULT, &changes);
	ev_timer_stop(EV_DEFAULT, &delay);
	close_sources();
	strlist_free(&watched);
	free(watches);
	watches = NULL;
	watch_count = 0;
}
