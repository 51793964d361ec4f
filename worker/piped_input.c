#include "worker/piped_input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/fd.h"
#include "common/file.h"
#include "worker/jobs.h"

/* Above the descriptors that cells usually open or close by number. */
#define LOWEST_SAVED_FD 64

/* A shorter wait is not worth two records. */
#define BRIEF_WAIT_MS 10

static bool is_active;
static struct stat pipe_status;
static int saved = -1; /* also if an earlier cell has closed descriptor 0 */
static struct buf text;
static bool is_whole;

bool
piped_input_begin(int fd)
{
	bool is_known = fstat(fd, &pipe_status) == 0;

	if (fd == STDIN_FILENO)
		return is_active = is_known && fcntl(fd, F_SETFD, 0) == 0;
	saved = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, LOWEST_SAVED_FD);
	is_active = is_known && (saved >= 0 || errno == EBADF) && dup2(fd, STDIN_FILENO) >= 0;
	if (!is_active)
		fd_close(&saved);
	fd_close(&fd);
	return is_active;
}

void
piped_input_end(void)
{
	if (!is_active)
		return;
	/* The next cell must not find the pipe, even if this cell has closed the saved input. */
	if (saved < 0 || dup2(saved, STDIN_FILENO) < 0)
		fd_close(&(int){STDIN_FILENO});
	fd_close(&saved);
	buf_free(&text);
	is_active = false;
}

bool
piped_input_is_active(void)
{
	return is_active;
}

bool
piped_input_await(int fd)
{
	struct pollfd input = {fd, POLLIN, 0};
	struct stat status;

	/* A child could be killed as it waits, and would leave the cell's clock stopped. */
	if (!is_active || !jobs_is_worker() || fstat(fd, &status) < 0 ||
	    !file_is_same(&status, &pipe_status))
		return true;

	int ready = poll(&input, 1, BRIEF_WAIT_MS), error = errno;

	if (ready == 0) {
		jobs_report_awaiting_pipe(true);
		ready = poll(&input, 1, -1);
		error = errno;
		jobs_report_awaiting_pipe(false);
	}
	errno = error;
	return ready > 0 || error != EINTR;
}

bool
piped_input_read_line(const char **line, size_t *len)
{
	ssize_t got;

	if (is_whole)
		buf_clear(&text);
	is_whole = false;
	do {
		if (!piped_input_await(STDIN_FILENO))
			return false;
	} while ((got = buf_read(&text, STDIN_FILENO, 1)) > 0 && text.data[text.len - 1] != '\n');
	is_whole = true;
	*line = text.len > 0 ? text.data : NULL;
	*len = text.len - (got > 0);
	*len -= got > 0 && *len > 0 && text.data[*len - 1] == '\r';
	return true;
}
