/* cellar status, reload and shutdown, on the admin socket. */
#include "client/commands.h"
#include "client/commands/question.h"
#include "client/reach.h"
#include "client/report.h"

int
command_status(const struct options *options, char *const *operands UNUSED)
{
	struct connection connection;

	if (!reach_admin(&connection, options))
		return STATUS_FAILED;
	connection_begin(&connection, "status");
	return question_finish(&connection, options, report_status);
}

int
command_reload(const struct options *options, char *const *operands UNUSED)
{
	struct connection connection;

	if (!reach_admin(&connection, options))
		return STATUS_FAILED;
	connection_begin(&connection, "reload");
	return question_finish(&connection, options, NULL);
}

int
command_shutdown(const struct options *options, char *const *operands UNUSED)
{
	struct connection connection;

	if (!reach_admin(&connection, options))
		return STATUS_FAILED;
	connection_begin(&connection, "shutdown");
	struct json *frame = connection_ask(&connection);
	bool ok = connection_succeeded(&connection, frame);

	/* It keeps our connection to the last, so that a new one can start when we return. */
	do
		json_free(frame);
	while (ok && connection_wait(&connection, false, &frame) == WAKE_FRAME);
	connection_close(&connection);
	return ok ? STATUS_OK : STATUS_FAILED;
}
