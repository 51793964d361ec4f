#include "client/commands/request.h"

#include "client/commands.h"
#include "client/report.h"

int
request_finish(struct connection *connection, const struct options *options,
               void (*show)(const struct json *response))
{
	struct json *response = connection_ask(connection);
	bool ok = connection_succeeded(connection, response);

	if (ok && options->flags[FLAG_JSON])
		report_json(response);
	else if (ok && show)
		show(response);
	json_free(response);
	connection_close(connection);
	return ok ? STATUS_OK : STATUS_FAILED;
}
