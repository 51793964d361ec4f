/*
 * screen: emulates one terminal, and gives its text: see wire.h.
 *
 * The output is a sandboxed process's, and some sequences make libvterm crash or loop. So this is
 * a process of its own, which can use only the descriptors that it was given.
 */
#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "client/screen/grid.h"
#include "common/fd.h"
#include "common/log.h"

/* For one request. Then SIGVTALRM ends the program. */
#define CPU_SECONDS 1

struct screen {
	VTerm *terminal;
	struct grid main, alternate, *current;
	struct buf answers, scrolled;
};

static int
on_glyph(VTermGlyphInfo *glyph, VTermPos at, void *screen)
{
	grid_put_glyph(((struct screen *)screen)->current, glyph, at);
	return true;
}

static int
on_cursor(VTermPos to, VTermPos from UNUSED, int is_visible UNUSED, void *screen)
{
	((struct screen *)screen)->current->cursor = to;
	return true;
}

/* libvterm turns a scroll that is declined into a move and an erasure. */
static int
on_scroll(VTermRect rect, int downward, int rightward, void *screen)
{
	if (rightward != 0 || rect.start_col != 0 || rect.end_col != SCREEN_COLS)
		return false;
	grid_scroll(((struct screen *)screen)->current, rect.start_row, rect.end_row, downward);
	return true;
}

static int
on_move(VTermRect to, VTermRect from, void *screen)
{
	grid_move(((struct screen *)screen)->current, to, from);
	return true;
}

static int
on_erase(VTermRect rect, int is_selective UNUSED, void *screen)
{
	grid_erase(((struct screen *)screen)->current, rect);
	return true;
}

static int
on_property(VTermProp property, VTermValue *value, void *data)
{
	struct screen *screen = data;
	VTermPos cursor = screen->current->cursor;

	if (property == VTERM_PROP_ALTSCREEN) {
		screen->current = value->boolean ? &screen->alternate : &screen->main;
		screen->current->cursor = cursor;
	}
	return true;
}

static void
on_answer(const char *bytes, size_t len, void *screen)
{
	buf_add(&((struct screen *)screen)->answers, bytes, len);
}

static void
set_up(struct screen *screen)
{
	static const VTermStateCallbacks callbacks = {
	    .putglyph = on_glyph,
	    .movecursor = on_cursor,
	    .scrollrect = on_scroll,
	    .moverect = on_move,
	    .erase = on_erase,
	    .settermprop = on_property,
	};

	grid_init(&screen->main, &screen->scrolled);
	grid_init(&screen->alternate, NULL);
	screen->current = &screen->main;
	if (!(screen->terminal = vterm_new(SCREEN_ROWS, SCREEN_COLS)))
		fatal("out of memory");
	vterm_set_utf8(screen->terminal, true);
	vterm_output_set_callback(screen->terminal, on_answer, screen);

	VTermState *state = vterm_obtain_state(screen->terminal);

	vterm_state_set_callbacks(state, &callbacks, screen);
	vterm_state_reset(state, true);
}

static bool
confine(void)
{
	static const int allowed[] = {
	    SCMP_SYS(read),   SCMP_SYS(write),  SCMP_SYS(brk),       SCMP_SYS(mmap),
	    SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(setitimer), SCMP_SYS(exit_group),
	};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	bool ok = filter && prctl(PR_SET_DUMPABLE, 0) == 0;

	for (size_t i = 0; ok && i < COUNT_OF(allowed); i++)
		ok = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0) == 0;
	ok = ok && seccomp_load(filter) == 0;
	seccomp_release(filter);
	return ok;
}

/* libvterm has no way to read this mode but to press a key. */
static bool
has_application_keys(struct screen *screen)
{
	size_t len = screen->answers.len;

	vterm_keyboard_key(screen->terminal, VTERM_KEY_UP, VTERM_MOD_NONE);
	bool found = strchr(buf_string(&screen->answers) + len, 'O');

	buf_truncate(&screen->answers, len);
	return found;
}

static bool
reply(struct screen *screen)
{
	bool is_full = screen->current == &screen->alternate;
	struct buf view = {0}, out = {0};

	grid_add_unread(&screen->main, &view);
	if (is_full)
		grid_add_whole(&screen->alternate, &view);

	struct screen_reply header = {
	    .answers = screen->answers.len,
	    .scrolled = screen->scrolled.len,
	    .view = view.len,
	    .flags = (is_full ? SCREEN_IS_FULL : 0) |
	             (screen->current->cursor.col > 0 ? SCREEN_IS_IN_LINE : 0),
	};

	header.flags |= has_application_keys(screen) ? SCREEN_APPLICATION_KEYS : 0;
	buf_add(&out, &header, sizeof(header));
	buf_add(&out, screen->answers.data, screen->answers.len);
	buf_add(&out, screen->scrolled.data, screen->scrolled.len);
	buf_add(&out, view.data, view.len);

	bool ok = fd_write_all(STDOUT_FILENO, out.data, out.len);

	buf_clear(&screen->answers);
	buf_clear(&screen->scrolled);
	buf_free(&view);
	buf_free(&out);
	return ok;
}

static bool
serve_request(struct screen *screen, struct buf *in)
{
	struct screen_request request;

	buf_clear(in);
	if (!screen_read(in, STDIN_FILENO, sizeof(request)))
		return false;
	memcpy(&request, in->data, sizeof(request));
	buf_clear(in);
	if (request.len > SCREEN_MAX_REQUEST_BYTES || !screen_read(in, STDIN_FILENO, request.len) ||
	    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS}, NULL) <
	        0)
		return false;
	if (request.was_read)
		grid_mark_read(&screen->main);
	vterm_input_write(screen->terminal, in->data, in->len);
	return reply(screen);
}

int
main(void)
{
	struct screen screen = {0};
	struct buf in = {0};

	set_up(&screen);
	if (!confine())
		fatal("cannot install a seccomp filter");
	while (serve_request(&screen, &in))
		continue;
	_exit(0); /* Exit handlers may need system calls that the filter refuses. */
}
