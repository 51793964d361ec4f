#include "supervisor/local/storing.h"

#include "common/alloc.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/base/store.h"
#include "supervisor/local/copying.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/sandbox/confinement.h"

/* The store's call is not cancelled, since that call may be a write. */
static void
abort_storing(struct task *task, enum error_code code, const char *message)
{
	struct storing *storing = CONTAINER_OF(task, struct storing, task);

	request_fail(storing->request, code, "%s", message);
	storing->request = NULL;
}

struct storing *
storing_new(struct local_session *session, struct request *request)
{
	struct storing *storing = xcalloc(1, sizeof(*storing));

	*storing =
	    (struct storing){.task.abort = abort_storing, .session = session, .request = request};
	session_retain(&session->base);
	return storing;
}

static void
on_reply(void *context, const struct json *reply)
{
	struct storing *storing = context;
	struct local_session *session = storing->session;

	if (storing->request) {
		/* A step may close the session, which must then find no task to abort. */
		session->task = NULL;
		struct task *next = storing->next(storing, reply);

		lifecycle_next_task(session, next);
		if (next == &storing->task)
			return;
	}
	free(storing);
	session_release(&session->base);
}

struct task *
storing_call(struct storing *storing, struct buf *call, storing_step *next)
{
	storing->next = next;
	store_call_in(folder_mounts(storing->session->folder), storing->session->base.name, call,
	              on_reply, storing);
	return &storing->task;
}

static void
on_end_check(struct ev_loop *loop, ev_check *watcher, int events UNUSED)
{
	struct storing *storing = CONTAINER_OF(watcher, struct storing, end_check);

	if (storing->request && !workers_have_released(&storing->session->limits))
		return;
	ev_check_stop(loop, watcher);
	on_reply(storing, NULL);
}

struct task *
storing_end_kernel(struct storing *storing, storing_step *next)
{
	struct local_session *session = storing->session;

	if (session->worker) {
		worker_drain(session->worker);
		worker_spare(session->worker, NULL);
		copying_discard(session, session->worker);
		session->worker = NULL;
	}
	workers_kill_survivors(&session->limits, NULL);
	if (workers_have_released(&session->limits))
		return next(storing, NULL);
	storing->next = next;
	ev_check_init(&storing->end_check, on_end_check);
	ev_set_priority(&storing->end_check, EV_MINPRI);
	ev_check_start(EV_DEFAULT, &storing->end_check);
	return &storing->task;
}

bool
storing_failed(struct request *request, const struct json *reply)
{
	if (reply_code(reply))
		request_fail(request, reply_code(reply), "%s", reply_message(reply));
	return reply_code(reply);
}

void
storing_put_folder(struct buf *call, const struct launch *launch, const struct access *access)
{
	char *folder = launch_host_path(launch, FOLDER_WORKSPACE);

	json_put_string(call, "folder", folder);
	json_open(call, "protected", '{');
	json_open(call, "paths", '[');
	if (launch_host_workspace(launch)) {
		confinement_put_hidden(call);
		confinement_put_read_only(&access->read, call);
	}
	json_close(call, ']');
	json_put_bool(call, "secrets", launch->workspace && settings.hide_secrets);
	json_close(call, '}');
	free(folder);
}
