/* The tool `wait`, which attaches to a run as often as it takes to have something to answer. */
#include <string.h>

#include "client/mcp/call.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "protocol/json_write.h"

static void
begin_attach(struct call *call, double seconds)
{
	struct buf *request = session_begin(&call->seat->session, "attach");

	json_put_string(request, "run", call->wait.run);
	json_put_integer(request, "from", call->wait.from);
	json_put_seconds(request, "wait", seconds);
}

bool
call_begin_wait(struct call *call, const struct json *arguments, struct buf *why)
{
	const char *cursor = json_string(json_get(arguments, "cursor"));
	double timeout = json_number(json_get(arguments, "timeout"), DEFAULT_WAIT_SECONDS);
	struct wait *wait = &call->wait;

	wait->run = xstrdup(text_of(arguments, "run"));
	wait->deadline = clock_now() + timeout;
	if (cursor && !(wait->page = page_new(wait->run, cursor, &call->gallery)))
		return fail(why, "\"cursor\" must be \"%s\", or one that wait gave for this run",
		            FIRST_CURSOR);
	wait->from = cursor ? wait->page->seq : 0;
	/* What the run has written already may fill the page, and then there is no need to wait. */
	wait->is_catching_up = cursor && timeout > 0;
	begin_attach(call, wait->is_catching_up ? 0 : timeout);
	return true;
}

/* The oldest frame that the run still has, if the response says that others are gone; or 0. */
static int64_t
first_kept(const struct json *response)
{
	static const char mark[] = "before seq ";
	const char *found = strstr(text_of(json_get(response, "error"), "message"), mark);

	if (!found || !has_error_code(response, ERROR_LIMIT) || json_get(response, "exit_code"))
		return 0;
	return strtoll(found + strlen(mark), NULL, 10);
}

bool
call_wait_again(struct call *call, const struct json *response)
{
	struct wait *wait = &call->wait;
	int64_t first = first_kept(response);

	if (first > wait->from) {
		wait->from = first;
		wait->has_lost_frames |= !wait->page || page_skip_to(wait->page, first);
	} else if (wait->is_catching_up && !wait->page->is_full &&
	           json_equals(json_get(response, "state"), "running")) {
		wait->from = wait->page->seq;
		wait->is_catching_up = false;
	} else {
		return false;
	}
	begin_attach(call, wait->is_catching_up ? 0 : MAX(wait->deadline - clock_now(), 0));
	call->request_id = connection_send(&call->seat->session.connection);
	return true;
}
