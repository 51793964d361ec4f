#include "worker/piped_input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/fd.h"

/* Above the descriptors that cells usually open or close by number. */
#define LOWEST_SAVED_FD 64

static bool is_active;
static int saved = -1; /* also if an earlier cell has closed descriptor 0 */
static struct buf text;
static bool is_whole;

bool
piped_input_begin(int fd)
{
	saved = fd == STDIN_FILENO ? -1 : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, LOWEST_SAVED_FD);
	if (fd == STDIN_FILENO)
		return is_active = fcntl(fd, F_SETFD, 0) == 0;
	is_active = (saved >= 0 || errno == EBADF) && dup2(fd, STDIN_FILENO) >= 0;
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
piped_input_read_line(const char **line, size_t *len)
{
	ssize_t got;

	if (is_whole)
		buf_clear(&text);
	is_whole = false;
	do {
		/* Unlike a read, a poll is never restarted after a signal. */
		if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1) < 0 && errno == EINTR)
			return false;
	} while ((got = buf_read(&text, STDIN_FILENO, 1)) > 0 && text.data[text.len - 1] != '\n');
	is_whole = true;
	*line = text.len > 0 ? text.data : NULL;
	*len = text.len - (got > 0);
	*len -= got > 0 && *len > 0 && text.data[*len - 1] == '\r';
	return true;
}
