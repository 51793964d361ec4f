/* `runs`: lists the runs that can be attached to. */
#include "supervisor/local/runs.h"
#include "protocol/json_write.h"
#include "supervisor/local/process.h"
#include "supervisor/local/response.h"
#include "supervisor/local/run.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/request_type.h"

static void
receive(struct local_session *session, struct request *request)
{
	struct buf *out = response_begin(request);
	const struct run *run;

	json_open(out, "runs", '[');
	RUNS_FOREACH (run, session) {
		json_open(out, NULL, '{');
		json_put_string(out, "run", run->stream.id);
		response_put_state(out, run);
		response_put_exit_code(out, run);
		json_put_bool(out, "background", run->is_background);
		if (run->process)
			process_put_row(run->process, out);
		json_close(out, '}');
	}
	json_close(out, ']');
	response_end(request);
}

static const struct local_handler local_handler = {.receive = receive};

static const struct remote_handler remote_handler = {.answer_bytes = 256 * KIB};

REQUEST_TYPE(runs, .roles = ROLE_CLIENT, .local = &local_handler, .remote = &remote_handler);
