#include "supervisor/base/store.h"

#include <ev.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/home.h"

/* The limits are per operation, so that a `resume` never queues behind `checkpoint` calls. */
#define USUAL_AT_ONCE 16
#define MOST_AT_ONCE 128

/*
 * When none has started for this long, a queued call starts beyond USUAL_AT_ONCE. So a small call
 * does not wait for large calls to end, and a burst of small calls starts no more processes.
 */
#define GROWTH_SECONDS 0.1

/* How store_begin() starts a request. */
#define OP_PREFIX "{\"op\":\""

struct store_call {
	TAILQ_ENTRY(store_call) entry, ready_entry;
	char *session;
	struct operation *operation;
	struct store_call *successor; /* the session's next call, or NULL */
	struct buf request;
	int mounts;
	reply_callback *done;
	void *context;
};

struct operation {
	SLIST_ENTRY(operation) entry;
	char *name;
	unsigned running;
	TAILQ_HEAD(, store_call) ready; /* calls that wait only for the limit on `running` */
	ev_timer growth;
};

static TAILQ_HEAD(call_list, store_call) calls = TAILQ_HEAD_INITIALIZER(calls);
static SLIST_HEAD(, operation) operations;

static reply_callback on_reply;
static void on_growth(struct ev_loop *loop, ev_timer *timer, int events);

bool
store_exists(void)
{
	char *path = home_path("store/store.db");
	bool exists = access(path, F_OK) == 0;

	free(path);
	return exists;
}

void
store_begin(struct buf *request, const char *op, const char *session)
{
	*request = (struct buf){0};
	buf_printf(request, OP_PREFIX "%s\"", op);
	if (session)
		json_put_string(request, "session", session);
}

static struct operation *
operation_of(struct buf *request)
{
	const char *start = buf_string(request) + strlen(OP_PREFIX);
	char *name = xstrndup(start, strcspn(start, "\""));
	struct operation *operation;

	SLIST_FOREACH(operation, &operations, entry)
	if (strcmp(operation->name, name) == 0) {
		free(name);
		return operation;
	}
	operation = xcalloc(1, sizeof(*operation));
	operation->name = name;
	TAILQ_INIT(&operation->ready);
	ev_timer_init(&operation->growth, on_growth, 0, GROWTH_SECONDS);
	SLIST_INSERT_HEAD(&operations, operation, entry);
	return operation;
}

static void
start_ready(struct operation *operation, unsigned limit)
{
	char *folder = home_path("store");
	struct store_call *call;

	while (operation->running < limit && (call = TAILQ_FIRST(&operation->ready))) {
		TAILQ_REMOVE(&operation->ready, call, ready_entry);
		operation->running++;
		helper_call_start(&(struct helper_call_plan){"store", folder, ERROR_STORAGE_FAILED,
		                                             on_reply, call,
		                                             .mounts = call->mounts},
		                  &call->request);
		buf_free(&call->request);
		ev_timer_stop(EV_DEFAULT, &operation->growth);
	}
	free(folder);
	if (TAILQ_EMPTY(&operation->ready) || operation->running >= MOST_AT_ONCE)
		ev_timer_stop(EV_DEFAULT, &operation->growth);
	else if (!ev_is_active(&operation->growth))
		ev_timer_again(EV_DEFAULT, &operation->growth);
}

static void
on_growth(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct operation *operation = CONTAINER_OF(timer, struct operation, growth);

	start_ready(operation, operation->running + 1);
}

static void
make_ready(struct store_call *call)
{
	TAILQ_INSERT_TAIL(&call->operation->ready, call, ready_entry);
	start_ready(call->operation, USUAL_AT_ONCE);
}

static void
on_reply(void *context, const struct json *reply)
{
	struct store_call *call = context;

	TAILQ_REMOVE(&calls, call, entry);
	call->operation->running--;
	if (call->done)
		call->done(call->context, reply);
	else if (reply_code(reply))
		log_warning("%s", reply_message(reply));
	if (call->successor)
		make_ready(call->successor);
	start_ready(call->operation, USUAL_AT_ONCE);
	free(call->session);
	free(call);
}

static struct store_call *
last_call_about(const char *session)
{
	struct store_call *call;

	TAILQ_FOREACH_REVERSE(call, &calls, call_list, entry)
	if (strcmp(call->session, session) == 0)
		break;
	return call;
}

bool
store_is_busy_with(const char *session)
{
	return last_call_about(session);
}

void
store_call_in(int mounts, const char *session, struct buf *request, reply_callback *done,
              void *context)
{
	struct store_call *call = xcalloc(1, sizeof(*call));
	struct store_call *predecessor = last_call_about(session ?: "");

	json_close(request, '}');
	*call = (struct store_call){.session = xstrdup(session ?: ""),
	                            .operation = operation_of(request),
	                            .request = *request,
	                            .mounts = mounts,
	                            .done = done,
	                            .context = context};
	*request = (struct buf){0};
	TAILQ_INSERT_TAIL(&calls, call, entry);
	if (predecessor)
		predecessor->successor = call;
	else
		make_ready(call);
}

void
store_call(const char *session, struct buf *request, reply_callback *done, void *context)
{
	store_call_in(-1, session, request, done, context);
}
