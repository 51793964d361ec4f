/* `flow`: pauses some of a connection's requests, for a client that serves clients of its own. */
#include "protocol/json_write.h"
#include "supervisor/net/request.h"
#include "supervisor/session/request_type.h"

#define MAX_PAUSED 4096

static void
handle(struct request *request)
{
	struct connection *connection = request->connection;
	struct strlist others = {0};
	struct buf start = {0};

	/* An id is kept as JSON, so a prefix is compared as a JSON string with no closing quote. */
	json_put_string(&start, NULL, request_string(request, "prefix"));
	buf_truncate(&start, start.len - 1);
	for (size_t i = 0; i < connection->paused.count; i++)
		if (strcmp(connection->paused.items[i], buf_string(&start)) != 0)
			strlist_add(&others, connection->paused.items[i]);
	strlist_free(&connection->paused);
	connection->paused = others;
	if (!request_flag(request, "paused")) {
		request_succeed(request);
	} else if (others.count < MAX_PAUSED) {
		strlist_add(&connection->paused, buf_string(&start));
		request_succeed(request);
	} else {
		request_fail(request, ERROR_LIMIT,
		             "a connection may have %d prefixes paused; resume one first",
		             MAX_PAUSED);
	}
	buf_free(&start);
}

REQUEST_TYPE(flow, .roles = ROLE_CLIENT, .handle = handle);
