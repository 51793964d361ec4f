/* The commands about the supervisor itself: status, reload, shutdown and socket. */
#include <stdlib.h>
#include <string.h>

#include "client/commands.h"
#include "client/commands/request.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/report.h"

int
command_status(const struct options *options, char *const *operands UNUSED)
{
	struct connection connection;

	if (!connect_admin(&connection, options))
		return STATUS_FAILED;
	connection_begin(&connection, "status");
	return request_finish(&connection, options, report_status);
}

int
command_reload(const struct options *options, char *const *operands UNUSED)
{
	struct connection connection;

	if (!connect_admin(&connection, options))
		return STATUS_FAILED;
	connection_begin(&connection, "reload");
	return request_finish(&connection, options, NULL);
}

int
command_shutdown(const struct options *options, char *const *operands UNUSED)
{
	struct connection connection;

	if (!connect_admin(&connection, options))
		return STATUS_FAILED;
	connection_begin(&connection, "shutdown");
	struct json *frame = connection_ask(&connection);
	bool ok = connection_succeeded(&connection, frame);

	/*
	 * The supervisor closes this connection last. Wait, so that a new supervisor can start at
	 * once.
	 */
	do
		json_free(frame);
	while (ok && connection_wait(&connection, false, &frame) == WAKE_FRAME);
	connection_close(&connection);
	return ok ? STATUS_OK : STATUS_FAILED;
}

/* For other clients, which then need not know where a supervisor lives. */
int
command_socket(const struct options *options, char *const *operands UNUSED)
{
	char *path = connect_shared_socket(options);

	if (!path)
		return STATUS_FAILED;
	console_lines(OUT, STYLE_PLAIN, path, strlen(path));
	free(path);
	return STATUS_OK;
}
