/* `reload`: reads the configuration again. */
#include "supervisor/daemon/daemon.h"
#include "supervisor/net/request.h"
#include "supervisor/session/request_type.h"

static void
handle(struct request *request)
{
	struct buf why = {0};

	if (daemon_reload(&why))
		request_succeed(request);
	else
		request_fail(request, ERROR_BAD_REQUEST, "%s; the settings in force are kept",
		             buf_string(&why));
	buf_free(&why);
}

REQUEST_TYPE(reload, .roles = ROLE_ADMIN, .handle = handle);
