/* cellar socket: for other clients, which then need not know where a supervisor lives. */
#include <string.h>

#include "client/commands.h"
#include "client/console.h"
#include "client/home.h"
#include "client/reach.h"

static bool
print_socket(const struct options *options)
{
	const char *path = options->flags[FLAG_SOCKET];
	struct places places = {0};

	if (!path && !home_require_places(options, &places))
		return false;
	path = path ?: places.client_socket;
	console_lines(OUT, STYLE_PLAIN, path, strlen(path));
	places_free(&places);
	return true;
}

int
command_socket(const struct options *options, char *const *operands UNUSED)
{
	struct connection connection;

	if (!reach_lasting(&connection, options))
		return STATUS_FAILED;
	connection_close(&connection);
	return print_socket(options) ? STATUS_OK : STATUS_FAILED;
}
