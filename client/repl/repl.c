/* cellar repl: cells that are typed, or that come down a pipe. */
#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "client/cell.h"
#include "client/commands.h"
#include "client/directives.h"
#include "client/input.h"
#include "client/repl/editor.h"
#include "client/repl/figures.h"
#include "client/repl/history.h"
#include "client/signals.h"
#include "client/source.h"
#include "common/alloc.h"
#include "protocol/json_write.h"
#include "protocol/undo_cell.h"

struct repl {
	struct session session;
	bool interactive, failed;
	struct buf cell;
	char *indent; /* for the cell's next line */
	size_t lines_read;
};

enum completeness {
	FINISHED,
	UNFINISHED,
	ABANDONED
};

static enum edit
read_piped_line(struct repl *repl)
{
	size_t start = repl->cell.len;
	enum input_status status;
	struct json *frame;

	while ((status = input_take_line(&repl->cell)) == INPUT_WAITING) {
		enum wake wake = connection_wait(&repl->session.connection, true, &frame);

		json_free(frame);
		if (wake == WAKE_INPUT)
			input_fill();
		else if (wake != WAKE_FRAME)
			return EDIT_ENDED;
	}
	if (input_failed())
		buf_clear(&repl->cell);
	if (status == INPUT_ENDED || input_failed())
		return EDIT_ENDED;
	if (repl->lines_read++ == 0 && starts_with(buf_string(&repl->cell), "\xef\xbb\xbf"))
		buf_consume(&repl->cell, strlen("\xef\xbb\xbf"));
	if (source_check("standard input", repl->lines_read, buf_string(&repl->cell) + start,
	                 repl->cell.len - start))
		return EDIT_ENTERED;
	/* The rest of the block must not run without the invalid line. */
	repl->failed = true;
	buf_clear(&repl->cell);
	return EDIT_ENDED;
}

/*
 * Asks about the cell's first `len` bytes. Anything but a clear "incomplete" runs, so that the
 * kernel can report the fault.
 */
static enum completeness
ask_completeness(struct repl *repl, size_t len)
{
	json_put_text(session_begin(&repl->session, "is_complete"), "code", repl->cell.data, len);

	struct json *response = connection_ask(&repl->session.connection);
	if (!response)
		return ABANDONED;

	bool incomplete = json_equals(json_get(response, "status"), "incomplete");
	replace_string(&repl->indent, xstrdup(text_of(response, "indent")));
	json_free(response);
	return incomplete ? UNFINISHED : FINISHED;
}

static bool
is_blank_from(struct buf *text, size_t start)
{
	return start + strspn(buf_string(text) + start, " \t\n") == text->len;
}

/* The count is 0 for any other cell, and for a malformed one, which the supervisor explains. */
static struct undo_cell
read_undo(const char *code, size_t len)
{
	struct undo_cell what = {0};
	struct buf why = {0};

	undo_cell_parse(code, len, &what, &why);
	buf_free(&why);
	return what;
}

/*
 * Uses the `undo` request, to keep its report out of the cells' output. Returns whether to go on.
 */
static bool
undo(struct repl *repl, struct undo_cell what)
{
	struct connection *connection = &repl->session.connection;

	if (what.has_files && !open_request_needs(connection, "undo_files", "%undo --files")) {
		repl->failed |= !repl->interactive;
		return true;
	}
	struct buf *request = session_begin(&repl->session, "undo");

	/* An older supervisor refuses these fields. */
	if (what.count > 1)
		json_put_integer(request, "steps", what.count);
	json_put_if_true(request, "files", what.has_files);
	struct json *response = connection_ask(connection);
	bool ok = connection_succeeded(connection, response);

	if (ok) {
		report_undone(response);
		response_warn(response);
	}
	repl->failed |= connection->lost || (!ok && !repl->interactive);
	json_free(response);
	return !connection->lost;
}

/* Returns whether to go on. */
static bool
run_cell(struct repl *repl)
{
	struct buf *code = &repl->cell;

	while (code->len > 0 && isspace((unsigned char)code->data[code->len - 1]))
		buf_truncate(code, code->len - 1);
	if (is_exit_command(code->data, code->len))
		return false;
	if (repl->interactive) {
		editor_release();
		history_remember(buf_string(code));
	}
	struct undo_cell what = read_undo(code->data, code->len);

	if (what.count > 0)
		return undo(repl, what);

	/* A cell of only comments is not protected, so that `%undo` takes back real code. */
	bool protect = repl->session.protection != PROTECTION_OFF &&
	               cell_first_line(code->data, code->len, &(size_t){0});
	struct json *response =
	    cell_run(&repl->session,
	             &(struct cell){code->data, code->len, &figures_to_files, .reads_input = true,
	                            .protection = protect ? PROTECTION_ON : PROTECTION_OFF,
	                            .is_interactive = repl->interactive});
	bool alive = response && !has_error_code(response, ERROR_NO_SESSION) &&
	             !has_error_code(response, ERROR_SHUTTING_DOWN);

	if (response) {
		cell_show_outcome(response);
		figures_save(json_get(response, "result_data"));
		cell_warn(&repl->session, response);
	}
	repl->failed |= !alive || (!repl->interactive && response_error(response));
	json_free(response);
	return alive;
}

static enum completeness
classify_line(struct repl *repl, enum edit edit, size_t line_start)
{
	if (edit == EDIT_CANCELLED || is_blank_from(&repl->cell, 0) || signals_are_ending())
		return ABANDONED;
	/* A closed terminal reads like Ctrl-D, which would run a half-typed block. */
	if (input_failed() || console_failed())
		return ABANDONED;
	if (edit == EDIT_ENDED)
		return FINISHED;
	/* An empty line ends a block only when typed. Files have empty lines inside blocks. */
	if (edit == EDIT_PASTED || (!repl->interactive && is_blank_from(&repl->cell, line_start)))
		return UNFINISHED;
	return undo_cell_count(repl->cell.data, repl->cell.len) > 0
	           ? FINISHED
	           : ask_completeness(repl, repl->cell.len);
}

/*
 * In a pipe, `%undo` ends a block, as empty lines do not, unless it is inside a string or the like.
 */
static struct undo_cell
undo_after_block(struct repl *repl, size_t line_start)
{
	if (repl->interactive || line_start == 0 || line_start >= repl->cell.len)
		return (struct undo_cell){0};
	struct undo_cell what =
	    read_undo(repl->cell.data + line_start, repl->cell.len - line_start);

	if (what.count > 0 && ask_completeness(repl, line_start) != FINISHED)
		what.count = 0;
	return what;
}

/* Returns whether to go on. */
static bool
take_line(struct repl *repl)
{
	size_t start = repl->cell.len;
	enum edit edit = repl->interactive ? editor_read(&repl->cell, start ? repl->indent : "")
	                                   : read_piped_line(repl);
	struct undo_cell what = undo_after_block(repl, start);

	if (what.count > 0)
		buf_truncate(&repl->cell, start);
	enum completeness completeness =
	    classify_line(repl, what.count > 0 ? EDIT_ENDED : edit, start);

	if (repl->session.connection.lost) {
		repl->failed = true;
		return connection_report_loss(&repl->session.connection);
	}
	if (completeness == UNFINISHED) {
		buf_add_char(&repl->cell, '\n');
		return true;
	}
	/* Ctrl-D inside a cell only ends the cell. */
	bool go_on = completeness == FINISHED
	                 ? run_cell(repl) && (edit != EDIT_ENDED || repl->interactive)
	                 : edit != EDIT_ENDED;
	if (what.count > 0 && go_on && completeness == FINISHED && !signals_are_ending())
		go_on = undo(repl, what);
	buf_clear(&repl->cell);
	return go_on;
}

static void
show_banner(const struct json *opened)
{
	notify("%s, in %s; isolation: %s; Ctrl-D leaves", text_of(opened, "interpreter"),
	       text_of(opened, "workspace"), text_of(opened, "isolation"));
}

int
command_repl(const struct options *options, char *const *operands UNUSED)
{
	struct repl repl = {.interactive = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)};

	if (!session_open(&repl.session, options,
	                  &(struct session_defaults){.has_no_time_limits = true}))
		return STATUS_FAILED;
	repl.indent = xstrdup("");
	if (repl.interactive) {
		signals_survive_interrupts();
		editor_open(&repl.session, options);
		show_banner(repl.session.opened);
	}
	while (take_line(&repl) && !signals_are_ending() && !console_failed())
		continue;
	if (repl.interactive)
		editor_close();
	session_leave(&repl.session);
	buf_free(&repl.cell);
	free(repl.indent);
	return repl.failed || input_failed() ? STATUS_FAILED : STATUS_OK;
}
