/* `drop`: deletes a snapshot, or a checkpoint. */
#include "supervisor/local/session.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/remote/remote.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

static void
without_session(struct request *request)
{
	if (request_names_checkpoint(request) &&
	    catalog_may_have(request_string(request, "session")))
		checkpoints_drop(request);
	else
		session_fail_missing(request);
}

static void
receive(struct local_session *session, struct request *request)
{
	if (request_names_checkpoint(request))
		checkpoints_drop(request);
	else
		snapshots_drop(session, request);
}

static const struct local_handler local_handler = {.receive = receive};

static const struct remote_handler remote_handler = {.needs_store = request_names_checkpoint};

REQUEST_TYPE(drop, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT,
             .without_session = without_session, .local = &local_handler,
             .remote = &remote_handler);
