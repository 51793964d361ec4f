/* cellar forward: publishes a port of a live session. */
#include <stdlib.h>
#include <string.h>

#include "client/commands.h"
#include "client/connect.h"
#include "client/console.h"
#include "client/open_request.h"
#include "client/publish.h"

bool
check_forward(const struct options *options UNUSED, char *const *operands, struct buf *why)
{
	return publish_is_valid(operands[1]) ||
	       fail(why, "forward takes " MAPPING_RULE "; not \"%s\"", operands[1]);
}

int
command_forward(const struct options *options, char *const *operands)
{
	struct connection connection;

	if (!connect_for_existing(&connection, options, operands[0]))
		return STATUS_FAILED;
	connection.options = options;

	char *url = open_request_needs(&connection, "forward", "cellar forward")
	                ? publish_port(&connection, operands[0], operands[1])
	                : NULL;
	int status = url ? STATUS_OK : STATUS_FAILED;

	if (url)
		console_lines(OUT, STYLE_PLAIN, url, strlen(url));
	free(url);
	connection_close(&connection);
	return status;
}
