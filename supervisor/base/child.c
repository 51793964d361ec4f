#include "supervisor/base/child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/proctree.h"

/* With a sentence before them, they fit in a struct link_failure. */
#define LAST_WORDS_BYTES 1500

#define AWAIT_STEP_MICROSECONDS 100

static void
on_reaped(struct ev_loop *loop, ev_child *child, int events UNUSED)
{
	ev_child_stop(loop, child);
}

void
child_watch(ev_child *child, pid_t pid)
{
	ev_child_init(child, on_reaped, pid, 0);
	if (pid > 0)
		ev_child_start(EV_DEFAULT, child);
}

static void
send_signal(const ev_child *child, pid_t target, int signal)
{
	/* Once its event is pending it has been reaped, and its pid is no longer ours. */
	if (ev_is_active(child) && !ev_is_pending(child) && kill(target, signal) < 0 &&
	    errno != ESRCH)
		log_warning("cannot end process %d: %m", child->pid);
}

void
child_signal(const ev_child *child, int signal)
{
	send_signal(child, child->pid, signal);
}

void
child_signal_group(const ev_child *child, int signal)
{
	send_signal(child, -child->pid, signal);
}

void
children_await(const char *name, double seconds)
{
	char *path = xasprintf("/proc/self/task/%d/children", getpid()), *end;
	double deadline = clock_now() + seconds;
	struct buf pids = {0};
	struct process child;
	pid_t pid;

	/* Not every Linux has this list, and searching all of /proc would slow every exit. */
	(void)file_read(path, MIB, &pids);
	for (const char *at = buf_string(&pids); (pid = (pid_t)strtol(at, &end, 10)) > 0;
	     at = end) {
		if (!process_read(pid, &child) || strcmp(child.name, name) != 0)
			continue;
		while (waitpid(pid, NULL, WNOHANG) == 0 && clock_now() < deadline)
			(void)usleep(AWAIT_STEP_MICROSECONDS);
	}
	buf_free(&pids);
	free(path);
}

static void
stop_listening(struct last_words *words)
{
	if (!ev_is_active(&words->reader))
		return;
	ev_io_stop(EV_DEFAULT, &words->reader);
	fd_close(&words->reader.fd);
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	struct last_words *words = CONTAINER_OF(watcher, struct last_words, reader);
	ssize_t got = buf_read(&words->text, watcher->fd, 64 * KIB);

	if (got == 0 || (got < 0 && errno != EAGAIN))
		stop_listening(words);
	if (words->text.len > LAST_WORDS_BYTES)
		buf_consume(&words->text, words->text.len - LAST_WORDS_BYTES);
}

void
last_words_listen(struct last_words *words, int fd)
{
	ev_io_init(&words->reader, on_readable, fd, EV_READ);
	ev_io_start(EV_DEFAULT, &words->reader);
}

const char *
last_words_text(struct last_words *words)
{
	struct buf *text = &words->text;

	if (ev_is_active(&words->reader))
		on_readable(EV_DEFAULT, &words->reader, EV_READ);
	while (text->len > 0 && text->data[text->len - 1] == '\n')
		buf_truncate(text, text->len - 1);
	return buf_string(text);
}

void
last_words_clear(struct last_words *words)
{
	stop_listening(words);
	buf_free(&words->text);
}
