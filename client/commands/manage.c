/* cellar ls, interrupt, restart and close. */
#include <string.h>

#include "client/commands.h"
#include "client/commands/request.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/report.h"
#include "protocol/json_write.h"

bool
check_session_names(const struct options *options UNUSED, char *const *operands, struct buf *why)
{
	for (char *const *name = operands; *name; name++)
		if (!is_valid_name(*name))
			return fail(why, "a session's name is " NAME_RULE "; not \"%s\"", *name);
	return true;
}

int
command_ls(const struct options *options, char *const *operands UNUSED)
{
	static const char none[] = "{\"ok\":true,\"error\":null,\"sessions\":[]}\n";
	struct connection connection;
	enum connect_status connected = connect_for_listing(&connection, options);

	if (connected == CONNECT_FAILED)
		return STATUS_FAILED;
	if (connected == CONNECTED) {
		connection_begin(&connection, "sessions");
		return request_finish(&connection, options, report_sessions);
	}
	if (options->flags[FLAG_JSON])
		console_write(OUT, none, strlen(none));
	else
		report_sessions(NULL);
	return STATUS_OK;
}

/* A failure for one name does not keep the request from the others. */
static int
ask_of_each(const struct options *options, char *const *names, const char *type)
{
	struct connection connection;
	enum connect_status connected = connect_for_listing(&connection, options);
	int status = STATUS_OK;

	if (connected == NOT_RUNNING && strcmp(type, "close") == 0)
		return STATUS_OK;
	if (connected == NOT_RUNNING)
		complain("there is no session \"%s\": no supervisor is running", names[0]);
	if (connected != CONNECTED)
		return STATUS_FAILED;
	for (char *const *name = names; *name && !connection.lost; name++) {
		struct buf *request = connection_begin(&connection, type);

		json_put_string(request, "session", *name);
		if (options->flags[FLAG_KEEP])
			json_put_bool(request, "keep", true);
		struct json *response = connection_ask(&connection);

		if (!connection_succeeded(&connection, response))
			status = STATUS_FAILED;
		response_warn(response);
		json_free(response);
	}
	connection_close(&connection);
	return status;
}

int
command_interrupt(const struct options *options, char *const *operands)
{
	return ask_of_each(options, operands, "interrupt");
}

int
command_restart(const struct options *options, char *const *operands)
{
	return ask_of_each(options, operands, "restart");
}

int
command_close(const struct options *options, char *const *operands)
{
	return ask_of_each(options, operands, "close");
}
