/* `snapshot`: parks a copy of the kernel, and with `files` takes a checkpoint too. */
#include "supervisor/local/session.h"
#include "supervisor/local/snapshots.h"
#include "supervisor/local/task.h"
#include "supervisor/remote/remote.h"
#include "supervisor/remote/shared_store.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/request_type.h"

static bool
has_files(const struct request *request)
{
	return request_flag(request, "files");
}

static struct task *
take_with_files(struct local_session *session, struct request *request)
{
	return checkpoints_take(session, request, snapshots_take);
}

static struct task *
start(struct local_session *session, struct request *request)
{
	if (!snapshots_have_room(session, request))
		return NULL;
	return has_files(request) ? snapshots_flush(session, request, take_with_files)
	                          : snapshots_take(session, request);
}

static void
note_stored(struct remote_session *remote, struct request *request, const struct json *response)
{
	if (has_files(request))
		shared_store_note_checkpoint(remote, request, response);
}

static const struct local_handler local_handler = {.task = start,
                                                   .task_needs_kernel = request_always};

static const struct remote_handler remote_handler = {.needs_store = has_files,
                                                     .note_stored = note_stored};

REQUEST_TYPE(snapshot, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler, .remote = &remote_handler);
