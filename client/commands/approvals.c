/* cellar approvals, approve and deny, on the admin socket. */
#include <stdlib.h>
#include <string.h>

#include "client/approval.h"
#include "client/commands.h"
#include "client/commands/request.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/report.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

#define MOST_DIGITS 18

bool
check_approval_numbers(const struct options *options UNUSED, char *const *operands, struct buf *why)
{
	for (char *const *word = operands; *word; word++)
		if (!**word || strlen(*word) > MOST_DIGITS ||
		    strspn(*word, "0123456789") < strlen(*word))
			return fail(
			    why, "an approval is a number, as `cellar approvals` shows; not \"%s\"",
			    *word);
	return true;
}

int
command_approvals(const struct options *options, char *const *operands UNUSED)
{
	struct connection connection;

	if (!connect_admin(&connection, options))
		return STATUS_FAILED;
	connection_begin(&connection, "approvals");
	return request_finish(&connection, options, report_approvals);
}

static void
confirm(const struct json *response, const char *type)
{
	char *what = approval_describe(response);
	char *line = xasprintf("%s %s", strcmp(type, "approve") == 0 ? "approved" : "denied", what);

	console_lines(OUT, STYLE_PLAIN, line, strlen(line));
	free(line);
	free(what);
}

static int
answer_each(const struct options *options, char *const *numbers, const char *type)
{
	struct connection connection;
	int status = STATUS_OK;

	if (!connect_admin(&connection, options))
		return STATUS_FAILED;
	for (char *const *number = numbers; *number && !connection.lost; number++) {
		json_put_integer(connection_begin(&connection, type), "approval",
		                 strtoll(*number, NULL, 10));

		struct json *response = connection_ask(&connection);
		if (connection_succeeded(&connection, response))
			confirm(response, type);
		else
			status = STATUS_FAILED;
		json_free(response);
	}
	connection_close(&connection);
	return status;
}

int
command_approve(const struct options *options, char *const *operands)
{
	return answer_each(options, operands, "approve");
}

int
command_deny(const struct options *options, char *const *operands)
{
	return answer_each(options, operands, "deny");
}
