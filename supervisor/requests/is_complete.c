/* `is_complete`: tells whether code needs more lines. The answer never waits for a cell. */
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/session.h"
#include "supervisor/session/request_type.h"

static void
receive(struct local_session *session, struct request *request)
{
	if (session->run && session->run->is_cell)
		session = local_session_auxiliary(session);
	lifecycle_enqueue(session, request);
}

static const struct local_handler local_handler = {
    .receive = receive, .job = JOB_IS_COMPLETE, .answer_fields = {"status", "indent"}};

REQUEST_TYPE(is_complete, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT, .local = &local_handler);
