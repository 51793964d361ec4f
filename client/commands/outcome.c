#include "client/commands/outcome.h"

#include "client/commands.h"
#include "client/render.h"
#include "client/report.h"

bool
outcome_check_flags(const struct options *options, struct buf *why)
{
	return !(options->flags[FLAG_JSON] && options->flags[FLAG_TEXT]) ||
	       fail(why, "give --json or --text, not both");
}

const struct cell_sink *
outcome_sink(const struct options *options)
{
	return options->flags[FLAG_JSON] || options->flags[FLAG_TEXT] ? NULL : &cell_to_console;
}

static int
exit_status_of(const struct json *response)
{
	int64_t code = json_integer(json_get(response, "exit_code"), STATUS_FAILED);

	/* Only the low byte reaches the parent, and a failure must not look like success. */
	return code != 0 && (code & 0xff) == 0 ? STATUS_FAILED : (int)(code & 0xff);
}

static void
show_text(const struct json *response)
{
	struct buf text = {0};

	render_response(&text, response);
	console_write(OUT, text.data, text.len);
	buf_free(&text);
}

int
outcome_show(const struct options *options, const struct json *response)
{
	if (!response)
		return STATUS_FAILED;
	if (options->flags[FLAG_JSON])
		report_json(response);
	else if (options->flags[FLAG_TEXT])
		show_text(response);
	/* The exit status alone reports a cell's status, as with `python -c` or `sh -c`. */
	else if (!console_failed() && !has_error_code(response, ERROR_EXIT_STATUS))
		cell_show_outcome(response);
	return exit_status_of(response);
}
