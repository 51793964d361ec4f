/* `restart`: gives the session a new, empty kernel. */
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/request_type.h"

static void
receive(struct local_session *session, struct request *request)
{
	/* A full connection may restart to clear its queue, but may not pile up restarts. */
	if (request->connection->refusing && !TAILQ_EMPTY(&session->waiters))
		request_fail_crowded(request);
	else
		lifecycle_restart(session, request);
}

static const struct local_handler local_handler = {.receive = receive};

static const struct remote_handler remote_handler = {.allowance = deadlines_allow_slow};

REQUEST_TYPE(restart, .roles = ROLE_CLIENT, .flags = REQUEST_RESTARTS, .local = &local_handler,
             .remote = &remote_handler);
