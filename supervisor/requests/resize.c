/* `resize`: changes the size of a process's terminal. */
#include "supervisor/local/process.h"
#include "supervisor/session/request_type.h"

static void
receive(struct local_session *session, struct request *request)
{
	struct process_run *process = processes_named(session, request);

	if (process)
		process_resize(process, request);
}

static const struct local_handler local_handler = {.receive = receive};

REQUEST_TYPE(resize, .roles = ROLE_CLIENT, .local = &local_handler);
