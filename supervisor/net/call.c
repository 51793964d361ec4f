#include "supervisor/net/call.h"

static void
finish(struct call *call, const struct json *answer)
{
	call_cancel(call);
	call->answered(call, answer);
}

static void
on_input_ended(struct watch *watch)
{
	finish(CONTAINER_OF(watch, struct call, input_ended), NULL);
}

bool
call_open(struct call *call, struct connection *connection,
          void (*answered)(struct call *call, const struct json *answer))
{
	call_cancel(call);
	if (connection->input_ended)
		return false;
	call->number = ++connection->last_call;
	call->answered = answered;
	LIST_INSERT_HEAD(&connection->calls, call, entry);
	connection_watch(connection, CONNECTION_INPUT_ENDED, &call->input_ended, on_input_ended);
	return true;
}

void
call_cancel(struct call *call)
{
	if (call->number == 0)
		return;
	call->number = 0;
	LIST_REMOVE(call, entry);
	watch_cancel(&call->input_ended);
}

void
call_answer(struct connection *connection, int64_t number, const struct json *answer)
{
	struct call *call;

	LIST_FOREACH (call, &connection->calls, entry)
		if (call->number == number) {
			finish(call, answer);
			return;
		}
}
