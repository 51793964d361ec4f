/* `abandon`: a client that serves clients of its own says that one of those has gone. */
#include "protocol/json_write.h"
#include "supervisor/net/request.h"
#include "supervisor/session/request_type.h"

static void
handle(struct request *request)
{
	struct buf id = {0};

	json_put_string(&id, NULL, request_string(request, "request"));
	request_abandon(request->connection, buf_string(&id));
	buf_free(&id);
	request_succeed(request);
}

REQUEST_TYPE(abandon, .roles = ROLE_CLIENT, .handle = handle);
