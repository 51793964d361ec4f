/* `signal`: sends a signal to a process. */
#include "supervisor/local/process.h"
#include "supervisor/session/request_type.h"

static void
receive(struct local_session *session, struct request *request)
{
	struct process_run *process = processes_named(session, request);

	if (process)
		process_signal_group(process, request);
}

static const struct local_handler local_handler = {.receive = receive};

REQUEST_TYPE(signal, .roles = ROLE_CLIENT, .local = &local_handler);
