#include "client/input.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "client/console.h"
#include "client/signals.h"

#define READ_SIZE (16 * KIB)

static struct buf pending;
static bool ended, failed;
static struct termios without_echo;

void
input_fill(void)
{
	ssize_t got = buf_read(&pending, STDIN_FILENO, READ_SIZE);

	if (got == 0) {
		ended = true;
	} else if (got < 0 && errno != EAGAIN) {
		complain("cannot read standard input: %m");
		failed = true;
	}
}

struct buf *
input_buffer(void)
{
	return &pending;
}

bool
input_take_end(void)
{
	bool answer = ended || failed;

	if (ended && isatty(STDIN_FILENO))
		ended = false;
	return answer;
}

enum input_status
input_take_line(struct buf *line)
{
	const char *newline = pending.len ? memchr(pending.data, '\n', pending.len) : NULL;
	size_t len = newline ? (size_t)(newline - pending.data) : pending.len;

	if (len > MAX_INPUT_BYTES) {
		complain("a line of standard input is over the limit of %zu bytes",
		         MAX_INPUT_BYTES);
		buf_free(&pending);
		failed = true;
		return INPUT_ENDED;
	}
	if (!newline && !input_take_end())
		return INPUT_WAITING;
	if (pending.len == 0)
		return INPUT_ENDED;
	buf_add(line, pending.data, len - (newline && len > 0 && newline[-1] == '\r'));
	buf_consume(&pending, len + (newline != NULL));
	return INPUT_LINE;
}

bool
input_failed(void)
{
	return failed;
}

void
input_discard_typed(void)
{
	if (isatty(STDIN_FILENO))
		buf_clear(&pending);
}

/* The shell turns the echo back on while this process is suspended. */
static void
on_continued(int number UNUSED)
{
	int saved_errno = errno;

	if (tcsetattr(STDIN_FILENO, TCSANOW, &without_echo) < 0)
		signals_end_by(SIGHUP);
	errno = saved_errno;
}

bool
input_hide(bool hide)
{
	struct sigaction action = {.sa_handler = hide ? on_continued : SIG_DFL,
	                           .sa_flags = SA_RESTART};
	static struct termios shown;
	static bool hidden;

	if (hide == hidden || !isatty(STDIN_FILENO))
		return true;
	if (hide) {
		if (tcgetattr(STDIN_FILENO, &shown) < 0)
			return complain("cannot read the terminal's settings: %m");
		without_echo = shown;
		without_echo.c_lflag = (shown.c_lflag & ~ECHO) | ECHONL;
	}
	hidden = hide;
	if (sigaction(SIGCONT, &action, NULL) < 0 ||
	    tcsetattr(STDIN_FILENO, TCSANOW, hide ? &without_echo : &shown) < 0)
		return complain("cannot change the terminal's settings: %m");
	return true;
}
