/* `shutdown`: ends every session, and then the supervisor. */
#include "supervisor/daemon/daemon.h"
#include "supervisor/session/request_type.h"

static void
handle(struct request *request)
{
	daemon_stop("a client asked");
	request_succeed(request);
}

REQUEST_TYPE(shutdown, .roles = ROLE_ADMIN, .flags = REQUEST_WHILE_STOPPING, .handle = handle);
