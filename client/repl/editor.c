#include "client/repl/editor.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <wchar.h>

#include "client/console.h"
#include "client/input.h"
#include "client/repl/completion.h"
#include "client/repl/history.h"
#include "client/signals.h"
#include "common/alloc.h"
#include "common/log.h"
#include "common/utf8.h"

#define PASTE_ON "\033[?2004h"
#define PASTE_OFF "\033[?2004l"
#define PASTE_BEGIN "\033[200~"
#define PASTE_END "\033[201~"

/* No keyboard sends this. libedit can only be given a line's first text by a key. */
#define PREFILL_KEY "\033[299~"

#define INDENT "    "

static EditLine *editor;
static struct session *session;
static const struct buf *cell_so_far;
static struct buf prefill, paste;
static bool pasting, cancelled;

static char *
prompt(EditLine *line UNUSED)
{
	return cell_so_far && cell_so_far->len > 0 ? "... " : ">>> ";
}

static void
ask_for_brackets(const char *request)
{
	if (console_is_capable(OUT) && (fputs(request, stdout) == EOF || fflush(stdout) == EOF))
		clearerr(stdout);
}

static void
suspend(void)
{
	ask_for_brackets(PASTE_OFF);
	el_set(editor, EL_PREP_TERM, 0);
	signals_release(SIGTSTP);
	raise(SIGTSTP);
	signals_catch(SIGTSTP);
	el_set(editor, EL_PREP_TERM, 1);
	ask_for_brackets(PASTE_ON);
	el_set(editor, EL_REFRESH);
}

/* Waits until more has been typed. False if the line is to be given up instead. */
static bool
await_keys(void)
{
	struct json *frame;

	while (!input_take_end() && !signals_are_ending()) {
		enum wake wake = connection_wait(&session->connection, true, &frame);
		int number = wake == WAKE_SIGNAL ? signals_take() : 0;

		json_free(frame);
		if (wake == WAKE_INPUT) {
			input_fill();
			return true;
		}
		if (wake == WAKE_LOST || (cancelled = number == SIGINT))
			break;
		if (number == SIGWINCH)
			el_resize(editor);
		else if (number == SIGTSTP)
			suspend();
	}
	return false;
}

static int
read_key(EditLine *line UNUSED, wchar_t *key)
{
	struct buf *typed = input_buffer();

	for (;;) {
		size_t size = typed->len ? mbrtowc(key, typed->data, typed->len, &(mbstate_t){0})
		                         : (size_t)-2;

		if (size == (size_t)-2) {
			if (!await_keys())
				return 0;
		} else if (size == (size_t)-1) {
			buf_consume(typed, 1);
		} else {
			buf_consume(typed, MAX(size, 1));
			return 1;
		}
	}
}

static void
insert(const char *text, size_t len)
{
	/* libedit grows its line by one step at a time. */
	for (size_t part; len > 0; text += part, len -= part) {
		part = utf8_offset(text, len, 256);
		char *piece = xstrndup(text, part);

		el_insertstr(editor, piece);
		free(piece);
	}
}

static unsigned char
on_prefill(EditLine *line UNUSED, wint_t key UNUSED)
{
	insert(prefill.data, prefill.len);
	buf_clear(&prefill);
	return CC_REFRESH;
}

/* Makes each line end in LF, and drops the controls that could do things to a terminal. */
static void
keep_pasted(const char *bytes, size_t len)
{
	struct buf scratch = {0};
	const char *text = utf8_decode(&(struct utf8_decoder){0}, bytes, &len, &scratch);

	for (size_t i = 0; i < len; i++) {
		if (text[i] == '\r' && (i + 1 == len || text[i + 1] != '\n'))
			buf_add_char(&paste, '\n');
		else if ((unsigned char)text[i] >= ' ' || text[i] == '\n' || text[i] == '\t')
			buf_add_char(&paste, text[i]);
	}
	buf_free(&scratch);
}

/* Moves the paste's next line to `out`. Returns whether a newline ended it. */
static bool
take_pasted_line(struct buf *out)
{
	size_t len = strcspn(buf_string(&paste), "\n");
	bool ended = len < paste.len;

	buf_add(out, paste.data, len);
	buf_consume(&paste, len + ended);
	return ended;
}

static unsigned char
on_paste(EditLine *line, wint_t key UNUSED)
{
	struct buf *typed = input_buffer();
	const LineInfo *info = el_line(line);
	size_t before = info->cursor - info->buffer;
	const char *end;

	while (!(end = memmem(buf_string(typed), typed->len, PASTE_END, strlen(PASTE_END))))
		if (typed->len > MAX_INPUT_BYTES || !await_keys()) {
			buf_free(typed);
			return CC_ERROR;
		}
	keep_pasted(typed->data, end - typed->data);
	buf_consume(typed, end - typed->data + strlen(PASTE_END));

	/* Indented code brings its own indentation, which replaces the automatic indentation. */
	if (strspn(buf_string(&paste), " \t") > 0 && strspn(info->buffer, " ") >= before)
		el_deletestr(line, (int)before);
	if ((pasting = take_pasted_line(&prefill)))
		el_push(line, "\n");
	return on_prefill(line, 0);
}

static unsigned char
on_tab(EditLine *line, wint_t key UNUSED)
{
	const LineInfo *info = el_line(line);
	size_t before = info->cursor - info->buffer;
	struct buf code = {0}, addition = {0};
	bool listed;

	if (strspn(info->buffer, " \t") >= before) {
		el_insertstr(line, INDENT);
		return CC_REFRESH;
	}
	buf_add(&code, cell_so_far->data, cell_so_far->len);
	buf_add(&code, info->buffer, before);
	el_deletestr(line, (int)completion_find(session, &code, &addition, &listed));
	insert(addition.data, addition.len);

	unsigned char outcome = listed ? CC_REDISPLAY : addition.len ? CC_REFRESH : CC_ERROR;
	buf_free(&code);
	buf_free(&addition);
	return outcome;
}

/* In indentation, Backspace removes a whole level. */
static unsigned char
on_backspace(EditLine *line, wint_t key UNUSED)
{
	const LineInfo *info = el_line(line);
	size_t before = info->cursor - info->buffer, step = strlen(INDENT);

	if (before == 0)
		return CC_ERROR;
	el_deletestr(line,
	             strspn(info->buffer, " ") >= before ? (int)((before - 1) % step + 1) : 1);
	return CC_REFRESH;
}

void
editor_open(struct session *opened, const struct options *options)
{
	/* clang-format off */
	static const char *const bindings[][2] = {
		{"^I", "cellar-complete"},	{PASTE_BEGIN, "cellar-paste"},
		{"^?", "cellar-backspace"},	{PREFILL_KEY, "cellar-prefill"},
		{"^R", "em-inc-search-prev"},	{"^W", "ed-delete-prev-word"},
		{"\033[1;5C", "em-next-word"},	{"\033[1;5D", "ed-prev-word"},
		{"\033[3~", "ed-delete-next-char"},
	};
	/* clang-format on */

	session = opened;
	/* Cells are UTF-8, whatever the locale says. */
	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
	if (!(editor = el_init("cellar", stdin, stdout, stderr)))
		fatal("cannot start the line editor");
	el_set(editor, EL_EDITOR, "emacs");
	el_set(editor, EL_PROMPT, prompt);
	el_wset(editor, EL_GETCFN, read_key);
	el_set(editor, EL_HIST, history,
	       history_open(options, text_of(session->opened, "language")));
	/* el_wset(), since el_set() leaks its copies of the names. */
	el_wset(editor, EL_ADDFN, L"cellar-complete", L"Complete or indent", on_tab);
	el_wset(editor, EL_ADDFN, L"cellar-backspace", L"Delete or dedent", on_backspace);
	el_wset(editor, EL_ADDFN, L"cellar-paste", L"Take a paste", on_paste);
	el_wset(editor, EL_ADDFN, L"cellar-prefill", L"Begin a line", on_prefill);
	el_source(editor, NULL);
	for (size_t i = 0; i < COUNT_OF(bindings); i++)
		el_set(editor, EL_BIND, bindings[i][0], bindings[i][1], NULL);
	signals_catch(SIGWINCH);
}

void
editor_release(void)
{
	el_set(editor, EL_PREP_TERM, 0);
	ask_for_brackets(PASTE_OFF);
	signals_release(SIGTSTP);
}

void
editor_close(void)
{
	editor_release();
	el_end(editor);
	history_close();
	buf_free(&prefill);
	buf_free(&paste);
}

static enum edit
edit(struct buf *cell)
{
	int count;

	if (prefill.len > 0)
		el_push(editor, PREFILL_KEY);
	cancelled = false;
	console_end_line(OUT);
	signals_catch(SIGTSTP);
	ask_for_brackets(PASTE_ON);
	/*
	 * Set the terminal's mode before the prompt shows, so that early typing is not echoed
	 * twice.
	 */
	el_set(editor, EL_PREP_TERM, 1);
	const char *line = el_gets(editor, &count);
	/* Set the mode again at once, for typing while the kernel checks the line. */
	el_set(editor, EL_PREP_TERM, 1);

	if (!line || count <= 0 || line[strlen(line) - 1] != '\n') {
		pasting = false;
		buf_clear(&paste);
		console_write(OUT, cancelled ? "^C\n" : "\n", cancelled ? 3 : 1);
		return cancelled ? EDIT_CANCELLED : EDIT_ENDED;
	}
	buf_add(cell, line, strlen(line) - 1);
	console_echoed(false);
	return pasting ? EDIT_PASTED : EDIT_ENTERED;
}

/* A waiting line was sent by an editor or pasted without brackets, and has its own indentation. */
static bool
is_line_waiting(void)
{
	return strpbrk(buf_string(input_buffer()), "\r\n");
}

enum edit
editor_read(struct buf *cell, const char *indent)
{
	cell_so_far = cell;
	if (!pasting) {
		buf_add_string(&prefill, is_line_waiting() ? "" : indent);
		return edit(cell);
	}
	/* What follows a paste's last newline is left to edit, so that no paste runs by itself. */
	if (!(pasting = take_pasted_line(&prefill)))
		return edit(cell);
	console_write(OUT, prompt(editor), strlen(prompt(editor)));
	console_write(OUT, prefill.data, prefill.len);
	console_write(OUT, "\n", 1);
	buf_add(cell, prefill.data, prefill.len);
	buf_clear(&prefill);
	return EDIT_PASTED;
}
