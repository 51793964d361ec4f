#include "supervisor/base/forked_job.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "supervisor/base/subprocess.h"

/* The child sends this, with any descriptor, and then the text. */
struct heading {
	uint64_t code, len;
};

struct forked_job {
	forked_job_function *work, *done;
	void *context;
	struct subprocess process;
	ev_io reader;
	struct buf received;
	int fd;
};

static size_t count;

size_t
forked_jobs_count(void)
{
	return count;
}

static int
run_child(void *context)
{
	const struct forked_job *job = context;
	struct forked_job_result result = {.fd = -1};

	job->work(job->context, &result);

	struct heading heading = {result.code, result.text.len};

	return fd_send(SUBPROCESS_FORK_FD, &heading, sizeof(heading),
	               &(struct fd_parcel){{result.fd}, result.fd >= 0}) < 0 ||
	       !fd_write_all(SUBPROCESS_FORK_FD, result.text.data, result.text.len);
}

static void
close_reader(struct forked_job *job)
{
	ev_io_stop(EV_DEFAULT, &job->reader);
	fd_close(&job->reader.fd);
}

/* False if there is nothing more to read for now. */
static bool
receive(struct forked_job *job)
{
	static char data[64 * KIB];
	struct fd_parcel parcel = {0};

	if (job->reader.fd < 0)
		return false;
	ssize_t got = fd_receive(job->reader.fd, data, sizeof(data), &parcel);

	if (parcel.count > 0)
		job->fd = parcel.fds[0];
	if (got > 0)
		buf_add(&job->received, data, got);
	else if (got == 0 || errno != EAGAIN)
		close_reader(job);
	return got > 0;
}

static bool
has_result(const struct forked_job *job, struct heading *heading)
{
	if (job->received.len < sizeof(*heading))
		return false;
	memcpy(heading, job->received.data, sizeof(*heading));
	return job->received.len - sizeof(*heading) >= heading->len;
}

static void
finish(struct forked_job *job)
{
	struct forked_job_result result = {ERROR_LIMIT, .fd = job->fd};
	struct heading heading;

	if (has_result(job, &heading)) {
		buf_consume(&job->received, sizeof(heading));
		result.code = heading.code;
	} else {
		char *how = subprocess_describe_end(&job->process);

		buf_clear(&job->received);
		buf_printf(&job->received, "a helper process %s%s", how,
		           job->process.fault == SUBPROCESS_STALLED
		               ? ""
		               : SEE_RUNBOOK("out-of-resources"));
		result.is_unfinished = true;
		free(how);
	}
	result.text = job->received;
	close_reader(job);
	/* A child that has sent its result has only its exit left, but could yet be stopped. */
	subprocess_kill(&job->process);
	subprocess_clear(&job->process);
	count--;
	job->done(job->context, &result);
	fd_close(&result.fd);
	buf_free(&result.text);
	free(job);
}

/* The result does not wait for the child's exit, which has a whole address space to take down. */
static void
on_readable(struct ev_loop *loop UNUSED, ev_io *reader, int events UNUSED)
{
	struct forked_job *job = CONTAINER_OF(reader, struct forked_job, reader);

	if (receive(job) && has_result(job, &(struct heading){0}))
		finish(job);
}

static void
on_ended(struct subprocess *process)
{
	struct forked_job *job = CONTAINER_OF(process, struct forked_job, process);

	while (receive(job))
		continue;
	finish(job);
}

struct forked_job *
forked_job_start(forked_job_function *work, forked_job_function *done, void *context)
{
	struct forked_job *job = xcalloc(1, sizeof(*job));
	int pair[2] = {-1, -1};

	*job = (struct forked_job){work, done, context, .fd = -1};
	count++;
	subprocess_init(&job->process, on_ended);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 &&
	    fd_set_nonblocking(pair[0]))
		subprocess_fork(&job->process, run_child, job, pair[1]);
	else
		subprocess_fail(&job->process);
	subprocess_expect_progress(&job->process, true);
	fd_close(&pair[1]);
	ev_io_init(&job->reader, on_readable, pair[0], EV_READ);
	if (pair[0] >= 0)
		ev_io_start(EV_DEFAULT, &job->reader);
	return job;
}

void
forked_job_set_deadline(struct forked_job *job, double seconds)
{
	subprocess_set_deadline(&job->process, seconds);
}

void
forked_job_cancel(struct forked_job *job)
{
	subprocess_kill(&job->process);
}
