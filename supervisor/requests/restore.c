/* `restore`: goes back to a snapshot, or to a checkpoint. */
#include "common/alloc.h"
#include "supervisor/local/session.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/task.h"
#include "supervisor/remote/remote.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/request_type.h"

static struct task *
start(struct local_session *session, struct request *request)
{
	const char *checkpoint = request_string(request, "checkpoint");

	if (!checkpoint) {
		const struct snapshot *snapshot = snapshots_named(session, request);

		if (!snapshot)
			return NULL;
		checkpoint = snapshot->checkpoint;
	}
	request->checkpoint = xstrdup(checkpoint);
	return (checkpoint ? checkpoints_restore : snapshots_restore)(session, request);
}

static const struct local_handler local_handler = {.task = start};

static const struct remote_handler remote_handler = {.needs_store = request_names_checkpoint};

REQUEST_TYPE(restore, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler, .remote = &remote_handler);
