/* `forward`: listens on the host's loopback for one of the session's ports. */
#include "supervisor/local/ports.h"
#include "supervisor/local/session.h"
#include "supervisor/permissions/gate.h"
#include "supervisor/session/request_type.h"

static bool
check(struct session *session, struct request *request)
{
	if (!backend_of(session->options.kernel))
		return gate_admit_forward(session, request);
	request_fail(request, ERROR_UNSUPPORTED,
	             "a port of a session on a backend cannot be forwarded");
	return false;
}

static const struct local_handler local_handler = {.receive = ports_forward};

REQUEST_TYPE(forward, .roles = ROLE_CLIENT, .check = check, .local = &local_handler);
