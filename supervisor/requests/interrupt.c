/* `interrupt`: stops the running cell. */
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/request_type.h"

static bool
may_kill(const struct request *request)
{
	return json_bool(request_field(request, "kill"), true);
}

static void
receive(struct local_session *session, struct request *request)
{
	lifecycle_dispatch(session, &(struct event){.kind = INTERRUPT, .kill = may_kill(request)});
	request_succeed(request);
}

static bool
receive_remote(struct remote_session *remote, struct request *request)
{
	if (may_kill(request))
		deadlines_expect_interrupt(remote);
	return true;
}

static const struct local_handler local_handler = {.receive = receive};

static const struct remote_handler remote_handler = {.receive = receive_remote,
                                                     .newer_field = "kill",
                                                     .older_behaviour =
                                                         "whose interrupts always kill"};

REQUEST_TYPE(interrupt, .roles = ROLE_CLIENT, .flags = REQUEST_INTERRUPTS, .local = &local_handler,
             .remote = &remote_handler);
