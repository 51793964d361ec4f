#include "supervisor/base/helper_call.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/path.h"
#include "common/spawn.h"
#include "protocol/json_write.h"
#include "supervisor/base/child.h"

struct helper_call {
	LIST_ENTRY(helper_call) entry;
	struct helper_call_plan plan;
	ev_io reader;
	ev_child child;
	struct buf reply;
	int start_error;
};

static LIST_HEAD(, helper_call) calls;

enum error_code
reply_code(const struct json *reply)
{
	if (json_bool(json_get(reply, "ok"), false))
		return ERROR_NONE;
	return error_named(json_string(json_get(json_get(reply, "error"), "code")));
}

const char *
reply_message(const struct json *reply)
{
	return json_string(json_get(json_get(reply, "error"), "message")) ?: "no cause was given";
}

static struct json *
make_failure(const struct helper_call *call)
{
	char *message =
	    call->start_error
	        ? xasprintf("cannot run the program \"%s\": %s" SEE_RUNBOOK("out-of-resources"),
	                    call->plan.program, strerror(call->start_error))
	        : xasprintf("the program \"%s\" ended without an answer", call->plan.program);
	struct buf text = {0};

	json_open(&text, NULL, '{');
	json_open(&text, "error", '{');
	error_put(&text, call->plan.failure, message, strlen(message));
	buf_add_string(&text, "}}");

	struct json *reply = json_try(text.data, text.len);
	buf_free(&text);
	free(message);
	return reply;
}

static void
on_readable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
	struct helper_call *call = CONTAINER_OF(watcher, struct helper_call, reader);
	ssize_t got = call->start_error ? 0 : buf_read(&call->reply, watcher->fd, 64 * KIB);

	if (got > 0 || (got < 0 && errno == EAGAIN))
		return;
	struct json *reply =
	    json_try(buf_string(&call->reply), call->reply.len) ?: make_failure(call);

	ev_io_stop(loop, watcher);
	ev_child_stop(loop, &call->child);
	fd_close(&watcher->fd);
	LIST_REMOVE(call, entry);
	buf_free(&call->reply);
	call->plan.done(call->plan.context, reply);
	json_free(reply);
	free(call);
}

struct helper_call *
helper_call_start(const struct helper_call_plan *plan, const struct buf *request)
{
	struct helper_call *call = xcalloc(1, sizeof(*call));
	char *name = xasprintf("lib/cellar/%s", plan->program), *path = path_in_prefix(name);
	int input = fd_of_memory(request->data, request->len), output[2] = {-1, -1};
	pid_t pid = -1;

	if (input >= 0 && pipe2(output, O_CLOEXEC) == 0 && fd_set_nonblocking(output[0]))
		pid = spawn(&(struct spawn){(char *[]){path, (char *)plan->argument, NULL}, NULL,
		                            (int[]){input, output[1], STDERR_FILENO}, 3, SIGKILL});
	*call = (struct helper_call){.plan = *plan, .start_error = pid < 0 ? errno : 0};
	LIST_INSERT_HEAD(&calls, call, entry);
	ev_io_init(&call->reader, on_readable, output[0], EV_READ);
	child_watch(&call->child, pid);
	if (pid < 0)
		ev_feed_event(EV_DEFAULT, &call->reader, EV_CUSTOM);
	else
		ev_io_start(EV_DEFAULT, &call->reader);
	fd_close(&input);
	fd_close(&output[1]);
	free(path);
	free(name);
	return call;
}

void
helper_call_cancel(struct helper_call *call)
{
	child_signal(&call->child, SIGKILL);
}

void
helper_calls_cancel_all(void)
{
	struct helper_call *call;

	LIST_FOREACH (call, &calls, entry)
		helper_call_cancel(call);
}

bool
helper_calls_are_over(void)
{
	return LIST_EMPTY(&calls);
}
