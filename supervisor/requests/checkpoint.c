/* `checkpoint`: stores the session's files and history. */
#include "protocol/json_write.h"
#include "supervisor/local/session.h"
#include "supervisor/local/task.h"
#include "supervisor/remote/remote.h"
#include "supervisor/remote/shared_store.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/request_type.h"

static struct task *
answer(struct local_session *session UNUSED, struct request *request)
{
	json_put_string(response_begin(request), "checkpoint", request->checkpoint);
	response_end(request);
	return NULL;
}

static struct task *
start(struct local_session *session, struct request *request)
{
	return checkpoints_take(session, request, answer);
}

static const struct local_handler local_handler = {.task = start};

static const struct remote_handler remote_handler = {.needs_store = request_always,
                                                     .note_stored = shared_store_note_checkpoint};

REQUEST_TYPE(checkpoint, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler, .remote = &remote_handler);
