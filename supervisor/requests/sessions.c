/* `sessions`: lists the live sessions, and those that are only stored. */
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"

static void
handle(struct request *request)
{
	registry_put_rows(response_begin(request), "sessions");
	response_end(request);
}

REQUEST_TYPE(sessions, .roles = ROLE_CLIENT, .handle = handle);
