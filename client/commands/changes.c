/* cellar diff and merge. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/commands/request.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/open_request.h"
#include "client/report.h"
#include "common/utf8.h"
#include "protocol/json_write.h"

/* Begins a request whose type is also its word in `features`. */
static bool
begin(struct connection *connection, const struct options *options, const char *name,
      const char *type, const char *command)
{
	if (!connect_for_existing(connection, options, name))
		return false;
	if (!open_request_needs(connection, type, command)) {
		connection_close(connection);
		return false;
	}
	json_put_string(connection_begin(connection, type), "session", name);
	return true;
}

/* A cell chose the files' contents, and so could send the terminal commands. */
static void
show_harmlessly(const char *text, size_t len)
{
	struct buf shown = {0};
	size_t start = 0;

	for (size_t at = 0; at <= len; at++) {
		if (at < len && text[at] != '\n' && text[at] != '\t')
			continue;
		utf8_add_escaped(&shown, text + start, at - start);
		buf_add(&shown, text + at, at < len);
		start = at + 1;
	}
	console_write(OUT, shown.data, shown.len);
	buf_free(&shown);
}

static void
show_patch(const struct json *response)
{
	const char *patch = text_of(response, "patch");
	size_t len = json_length(json_get(response, "patch"));

	if (isatty(OUT))
		show_harmlessly(patch, len);
	else
		console_write(OUT, patch, len);
	report_findings("", json_get(response, "guards"));
}

static void
show_names(const struct json *response)
{
	int64_t omitted = json_integer(json_get(response, "changed_omitted"), 0);

	JSON_FOREACH (change, json_get(response, "changed"))
		report_member(change, "path");
	if (omitted > 0)
		notify("%" PRId64 " more have changed, but their names do not fit in a response",
		       omitted);
	report_findings("", json_get(response, "guards"));
}

int
command_diff(const struct options *options, char *const *operands)
{
	bool has_patch = !options->flags[FLAG_NAME_ONLY];
	struct connection connection;

	if (!begin(&connection, options, operands[0], "changes", "cellar diff"))
		return STATUS_FAILED;
	json_put_bool(&connection.out, "patch", has_patch);
	return request_finish(&connection, options, has_patch ? show_patch : show_names);
}

static void
show_merged(const struct json *response)
{
	if (!json_first(json_get(response, "changed")))
		notify("no file was merged");
	response_warn(response);
}

int
command_merge(const struct options *options, char *const *operands)
{
	struct connection connection;

	return begin(&connection, options, operands[0], "merge", "cellar merge")
	           ? request_finish(&connection, options, show_merged)
	           : STATUS_FAILED;
}
