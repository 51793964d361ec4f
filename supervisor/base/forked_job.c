#include "supervisor/base/forked_job.h"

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
#include "supervisor/base/child.h"

#define RESULT_FD 3

/* The child sends this, with any descriptor, and then the text. */
struct heading {
	uint64_t code, len;
};

struct forked_job {
	forked_job_function *done;
	void *context;
	ev_io reader;
	ev_child child;
	struct buf received;
	int fd, start_error;
};

static size_t count;

size_t
forked_jobs_count(void)
{
	return count;
}

static noreturn void
be_child(forked_job_function *work, void *context, int socket, pid_t parent)
{
	const int kept[] = {STDERR_FILENO, STDERR_FILENO, STDERR_FILENO, [RESULT_FD] = socket};
	struct forked_job_result result = {.fd = -1};

	if (!fd_arrange(kept, COUNT_OF(kept)) || !spawn_reset_signals() ||
	    signal(SIGPIPE, SIG_IGN) == SIG_ERR || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    prctl(PR_SET_NAME, "cellar-job") < 0 || getppid() != parent)
		_exit(1);
	work(context, &result);

	struct heading heading = {result.code, result.text.len};
	_exit(fd_send(RESULT_FD, &heading, sizeof(heading),
	              &(struct fd_parcel){{result.fd}, result.fd >= 0}) < 0 ||
	      !fd_write_all(RESULT_FD, result.text.data, result.text.len));
}

static void
finish(struct forked_job *forked_job, bool is_whole)
{
	struct forked_job_result result = {ERROR_LIMIT, .fd = forked_job->fd};
	struct heading heading;

	if (is_whole) {
		memcpy(&heading, forked_job->received.data, sizeof(heading));
		buf_consume(&forked_job->received, sizeof(heading));
		result.code = heading.code;
	} else {
		buf_clear(&forked_job->received);
		buf_printf(&forked_job->received,
		           "a helper process %s%s" SEE_RUNBOOK("out-of-resources"),
		           forked_job->start_error ? "cannot be started: " : "was killed",
		           forked_job->start_error ? strerror(forked_job->start_error) : "");
	}
	result.text = forked_job->received;
	ev_io_stop(EV_DEFAULT, &forked_job->reader);
	ev_child_stop(EV_DEFAULT, &forked_job->child);
	fd_close(&forked_job->reader.fd);
	count--;
	forked_job->done(forked_job->context, &result);
	fd_close(&result.fd);
	buf_free(&result.text);
	free(forked_job);
}

static void
on_readable(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
	static char data[64 * KIB];
	struct forked_job *forked_job = CONTAINER_OF(watcher, struct forked_job, reader);
	struct fd_parcel parcel = {0};
	struct heading heading;
	ssize_t got =
	    forked_job->start_error ? 0 : fd_receive(watcher->fd, data, sizeof(data), &parcel);

	if (parcel.count > 0)
		forked_job->fd = parcel.fds[0];
	if (got <= 0) {
		if (got == 0 || errno != EAGAIN)
			finish(forked_job, false);
		return;
	}
	buf_add(&forked_job->received, data, got);
	if (forked_job->received.len < sizeof(heading))
		return;
	memcpy(&heading, forked_job->received.data, sizeof(heading));
	if (forked_job->received.len - sizeof(heading) >= heading.len)
		finish(forked_job, true);
}

struct forked_job *
forked_job_start(forked_job_function *work, forked_job_function *done, void *context)
{
	struct forked_job *forked_job = xcalloc(1, sizeof(*forked_job));
	pid_t parent = getpid(), pid = -1;
	int pair[2] = {-1, -1};

	*forked_job = (struct forked_job){done, context, .fd = -1};
	count++;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
	    fd_set_nonblocking(pair[0]) && (pid = fork()) == 0)
		be_child(work, context, pair[1], parent);
	fd_close(&pair[1]);
	ev_io_init(&forked_job->reader, on_readable, pair[0], EV_READ);
	child_watch(&forked_job->child, pid);
	if (pid < 0) {
		forked_job->start_error = errno;
		ev_feed_event(EV_DEFAULT, &forked_job->reader, EV_CUSTOM);
	} else {
		ev_io_start(EV_DEFAULT, &forked_job->reader);
	}
	return forked_job;
}

void
forked_job_cancel(struct forked_job *forked_job)
{
	child_signal(&forked_job->child, SIGKILL);
}
