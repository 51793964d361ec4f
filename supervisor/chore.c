#include "supervisor/chore.h"

#include <errno.h>
#include <ev.h>
#include <signal.h>
#include <stdint.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/spawn.h"
#include "supervisor/child.h"

#define RESULT_FD 3

/* The child sends this, with any descriptor, and then the text. */
struct heading {
	uint64_t code, len;
};

struct chore {
	chore_function *done;
	void *context;
	ev_io reader;
	ev_child child;
	struct buf received;
	int fd, start_error;
};

static size_t count;

size_t
chores_count(void)
{
	return count;
}

static noreturn void
be_child(chore_function *work, void *context, int socket, pid_t parent)
{
	const int kept[] = {STDERR_FILENO, STDERR_FILENO, STDERR_FILENO, [RESULT_FD] = socket};
	struct chore_result result = {.fd = -1};

	if (!fd_arrange(kept, COUNT_OF(kept)) || !spawn_reset_signals() ||
	    signal(SIGPIPE, SIG_IGN) == SIG_ERR || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    prctl(PR_SET_NAME, "cellar-chore") < 0 || getppid() != parent)
		_exit(1);
	work(context, &result);

	struct heading heading = {result.code, result.text.len};
	_exit(fd_send(RESULT_FD, &heading, sizeof(heading),
	              &(struct fd_parcel){{result.fd}, result.fd >= 0}) < 0 ||
	      !fd_write_all(RESULT_FD, result.text.data, result.text.len));
}

static void
finish(struct chore *chore, bool is_whole)
{
	struct chore_result result = {ERROR_LIMIT, .fd = chore->fd};
	struct heading heading;

	if (is_whole) {
		memcpy(&heading, chore->received.data, sizeof(heading));
		buf_consume(&chore->received, sizeof(heading));
		result.code = heading.code;
	} else {
		buf_clear(&chore->received);
		buf_printf(&chore->received,
		           "a helper process %s%s" SEE_RUNBOOK("out-of-resources"),
		           chore->start_error ? "cannot be started: " : "was killed",
		           chore->start_error ? strerror(chore->start_error) : "");
	}
	result.text = chore->received;
	ev_io_stop(EV_DEFAULT, &chore->reader);
	ev_child_stop(EV_DEFAULT, &chore->child);
	fd_close(&chore->reader.fd);
	count--;
	chore->done(chore->context, &result);
	fd_close(&result.fd);
	buf_free(&result.text);
	free(chore);
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	static char data[64 * KIB];
	struct chore *chore = CONTAINER_OF(watcher, struct chore, reader);
	struct fd_parcel parcel = {0};
	struct heading heading;
	ssize_t got = chore->start_error ? 0 : fd_receive(watcher->fd, data, sizeof(data), &parcel);

	if (parcel.count > 0)
		chore->fd = parcel.fds[0];
	if (got <= 0) {
		if (got == 0 || errno != EAGAIN)
			finish(chore, false);
		return;
	}
	buf_add(&chore->received, data, got);
	if (chore->received.len < sizeof(heading))
		return;
	memcpy(&heading, chore->received.data, sizeof(heading));
	if (chore->received.len - sizeof(heading) >= heading.len)
		finish(chore, true);
}

struct chore *
chore_start(chore_function *work, chore_function *done, void *context)
{
	struct chore *chore = xcalloc(1, sizeof(*chore));
	pid_t parent = getpid(), pid = -1;
	int pair[2] = {-1, -1};

	*chore = (struct chore){done, context, .fd = -1};
	count++;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
	    fd_set_nonblocking(pair[0]) && (pid = fork()) == 0)
		be_child(work, context, pair[1], parent);
	fd_close(&pair[1]);
	ev_io_init(&chore->reader, on_readable, pair[0], EV_READ);
	child_watch(&chore->child, pid);
	if (pid < 0) {
		chore->start_error = errno;
		ev_feed_event(EV_DEFAULT, &chore->reader, EV_CUSTOM);
	} else {
		ev_io_start(EV_DEFAULT, &chore->reader);
	}
	return chore;
}

void
chore_cancel(struct chore *chore)
{
	child_signal(&chore->child, SIGKILL);
}
