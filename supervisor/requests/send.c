/* `send`: writes to the standard input or the terminal of a run. */
#include "supervisor/local/questions.h"
#include "supervisor/local/run_input.h"
#include "supervisor/local/runs.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/session/request_type.h"

static void
receive(struct local_session *session, struct request *request)
{
	struct run *run = runs_named(session, request);

	if (run && run->sent) {
		run_input_send(run->sent, request);
		/* So that no cell can keep its clock stopped once its input has ended. */
		questions_await_pipe(run, run->awaits_pipe);
	} else if (run) {
		request_fail(request, ERROR_BAD_REQUEST, "the run takes no input; start it with %s",
		             run->process ? "\"stdin\" or \"pty\"" : "\"pipe\"");
	}
}

static const struct local_handler local_handler = {.receive = receive};

static const struct remote_handler remote_handler = {.allowance = deadlines_allow_forever};

REQUEST_TYPE(send, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT, .local = &local_handler,
             .remote = &remote_handler);
