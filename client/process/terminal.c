#include "client/process/terminal.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "client/console.h"
#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

#define DEFAULT_ROWS 24
#define MAX_CELLS_ACROSS 10000

#define OTHER_SCREEN "\033[?1049h"
#define MAIN_SCREEN "\033[?1049l"

/* Colours, the scrolling region, the cursor, the keys' modes, the mouse, focus and pastes. */
#define PLAIN_MODES                                                                                \
	"\033[m\0337\033[r\0338\033[?25h\033[?1l\033>\033[>4m"                                     \
	"\033[?1000l\033[?1002l\033[?1003l\033[?1006l\033[?1004l\033[?2004l"

static struct termios original;
static bool is_raw, has_had_sequences, is_on_other_screen;

bool
terminal_is_present(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

void
terminal_put_size(struct buf *request)
{
	struct winsize size;
	int rows = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_row : 0;

	json_put_integer(request, "rows", MIN(rows ?: DEFAULT_ROWS, MAX_CELLS_ACROSS));
	json_put_integer(request, "cols", (int64_t)MIN(console_width(OUT), MAX_CELLS_ACROSS));
}

/* A description that only the user's home has is not in the sandbox. */
const char *
terminal_type(void)
{
	static const char *const folders[] = {"/usr/share", "/lib", "/etc"};
	const char *type = getenv("TERM");
	bool found = false;

	if (!type || !*type || !utf8_is_valid(type))
		return NULL;
	for (size_t i = 0; !found && i < COUNT_OF(folders); i++) {
		char *path = xasprintf("%s/terminfo/%c/%s", folders[i], type[0], type);

		found = access(path, R_OK) == 0;
		free(path);
	}
	return found ? type : NULL;
}

bool
terminal_make_raw(void)
{
	/* In the background, tcdrain() stops this process until the settings are its to read. */
	if (!is_raw && (TEMP_FAILURE_RETRY(tcdrain(STDIN_FILENO)) < 0 ||
	                tcgetattr(STDIN_FILENO, &original) < 0))
		return complain("cannot read the terminal's settings: %m");

	struct termios raw = original;

	cfmakeraw(&raw);
	if (TEMP_FAILURE_RETRY(tcsetattr(STDIN_FILENO, TCSADRAIN, &raw)) < 0)
		return complain("cannot change the terminal's settings: %m");
	console_set_raw(is_raw = true);
	return true;
}

void
terminal_restore(void)
{
	if (!is_raw)
		return;
	console_set_raw(is_raw = false);
	/* EIO means that the terminal has gone. */
	if (TEMP_FAILURE_RETRY(tcsetattr(STDIN_FILENO, TCSANOW, &original)) < 0 && errno != EIO)
		complain("cannot restore the terminal's settings: %m; run `stty sane`");
}

void
terminal_note_output(const char *data, size_t len)
{
	const char *end = data + len;

	for (const char *at = data; (at = memchr(at, '\033', end - at)); at++) {
		size_t room = MIN((size_t)(end - at), strlen(OTHER_SCREEN));

		has_had_sequences = true;
		if (memmem(at, room, OTHER_SCREEN, strlen(OTHER_SCREEN)))
			is_on_other_screen = true;
		else if (memmem(at, room, MAIN_SCREEN, strlen(MAIN_SCREEN)))
			is_on_other_screen = false;
	}
}

void
terminal_reset(void)
{
	/* On the main screen, that sequence would move the cursor. */
	if (is_on_other_screen) {
		console_control(MAIN_SCREEN);
		console_echoed(false);
	}
	if (has_had_sequences)
		console_control(PLAIN_MODES);
	is_on_other_screen = has_had_sequences = false;
}
