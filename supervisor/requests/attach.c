/* `attach`: follows a run's frames from any point, and then gets its response. */
#include "supervisor/local/network.h"
#include "supervisor/local/run.h"
#include "supervisor/local/runs.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/stream.h"

static void
receive(struct local_session *session, struct request *request)
{
	struct run *run = runs_named(session, request);

	if (!run)
		return;
	network_announce(run, request);
	stream_attach(&run->stream, request, json_integer(request_field(request, "from"), 0),
	              json_number(request_field(request, "wait"), -1));
}

static const struct local_handler local_handler = {.receive = receive};

static const struct remote_handler remote_handler = {
    .allowance = deadlines_allow_forever, .has_other_generation = true, .is_uncapped = true};

REQUEST_TYPE(attach, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT, .local = &local_handler,
             .remote = &remote_handler);
