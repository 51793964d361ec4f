#include "supervisor/base/helper_call.h"

#include <signal.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "protocol/json_write.h"
#include "protocol/oneshot.h"
#include "supervisor/base/subprocess.h"

struct helper_call {
	LIST_ENTRY(helper_call) entry;
	struct helper_call_plan plan;
	struct subprocess process;
	int reply; /* a file in memory, so that the program never waits for the loop to read */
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

static char *
describe_failure(const struct helper_call *call)
{
	const struct subprocess *process = &call->process;

	if (process->fault == SUBPROCESS_NOT_STARTED)
		return xasprintf(
		    "cannot run the program \"%s\": %s" SEE_RUNBOOK("out-of-resources"),
		    call->plan.program, strerror(process->start_error));
	char *how = subprocess_describe_end(process);

	replace_string(&how, xasprintf("the program \"%s\" ended without an answer: it %s",
	                               call->plan.program, how));
	return how;
}

static struct json *
make_failure(const struct helper_call *call)
{
	char *message = describe_failure(call);
	struct buf text = {0};

	json_open(&text, NULL, '{');
	json_open(&text, "error", '{');
	error_put(&text, call->plan.failure, message, strlen(message));
	if (call->process.fault == SUBPROCESS_NOT_STARTED)
		error_put_errno(&text, call->process.start_error);
	buf_add_string(&text, "}}");

	struct json *reply = json_try(text.data, text.len);
	buf_free(&text);
	free(message);
	return reply;
}

/* NULL unless the program has written a whole reply. */
static struct json *
read_reply(int fd)
{
	struct buf text = {0};
	struct json *reply = NULL;

	if (fd >= 0 && lseek(fd, 0, SEEK_SET) == 0 && file_read_fd(fd, ONESHOT_MAX_BYTES, &text))
		reply = json_try(buf_string(&text), text.len);
	buf_free(&text);
	return reply;
}

static void
on_ended(struct subprocess *process)
{
	struct helper_call *call = CONTAINER_OF(process, struct helper_call, process);
	struct json *reply = read_reply(call->reply) ?: make_failure(call);

	subprocess_clear(process);
	fd_close(&call->reply);
	LIST_REMOVE(call, entry);
	call->plan.done(call->plan.context, reply);
	json_free(reply);
	free(call);
}

struct helper_call *
helper_call_start(const struct helper_call_plan *plan, const struct buf *request)
{
	struct helper_call *call = xcalloc(1, sizeof(*call));
	char *name = xasprintf("lib/cellar/%s", plan->program), *path = path_in_prefix(name);
	int input = fd_of_memory(request->data, request->len);

	*call = (struct helper_call){.plan = *plan, .reply = -1};
	LIST_INSERT_HEAD(&calls, call, entry);
	subprocess_init(&call->process, on_ended);
	if (input >= 0 && (call->reply = fd_of_memory(NULL, 0)) >= 0)
		subprocess_spawn(
		    &call->process,
		    &(struct spawn){(char *[]){path, (char *)plan->argument, NULL}, NULL,
		                    (int[]){input, call->reply, STDERR_FILENO, plan->fd},
		                    plan->fd > 0 ? HELPER_FD + 1 : HELPER_FD, SIGKILL,
		                    plan->mounts});
	else
		subprocess_fail(&call->process);
	subprocess_expect_progress(&call->process, true);
	fd_close(&input);
	free(path);
	free(name);
	return call;
}

void
helper_call_cancel(struct helper_call *call)
{
	subprocess_kill(&call->process);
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
