/* `checkpoints`: lists the checkpoints of a session, which need not be live. */
#include "supervisor/services/checkpoints.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

static void
without_session(struct request *request)
{
	if (catalog_may_have(request_string(request, "session")))
		checkpoints_list(request);
	else
		session_fail_missing(request);
}

static void
receive(struct local_session *session UNUSED, struct request *request)
{
	checkpoints_list(request);
}

static const struct local_handler local_handler = {.receive = receive};

static const struct remote_handler remote_handler = {.needs_store = request_always};

REQUEST_TYPE(checkpoints, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT,
             .without_session = without_session, .local = &local_handler,
             .remote = &remote_handler);
