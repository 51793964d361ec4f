#include "supervisor/base/store.h"

#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/home.h"

#define MOST_AT_ONCE 8

struct store_call {
	TAILQ_ENTRY(store_call) entry;
	char *session;
	struct buf request;
	reply_callback *done;
	void *context;
};

TAILQ_HEAD(call_list, store_call);
static struct call_list waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct call_list running = TAILQ_HEAD_INITIALIZER(running);
static size_t running_count;

static void start_some(void);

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
	json_open(request, NULL, '{');
	json_put_string(request, "op", op);
	if (session)
		json_put_string(request, "session", session);
}

static void
on_reply(void *context, const struct json *reply)
{
	struct store_call *call = context;

	TAILQ_REMOVE(&running, call, entry);
	running_count--;
	if (call->done)
		call->done(call->context, reply);
	else if (reply_code(reply))
		log_warning("%s", reply_message(reply));
	free(call->session);
	free(call);
	start_some();
}

static bool
has_call(const struct call_list *list, const char *session)
{
	const struct store_call *call;

	TAILQ_FOREACH (call, list, entry)
		if (strcmp(call->session, session) == 0)
			return true;
	return false;
}

bool
store_is_busy_with(const char *session)
{
	return has_call(&running, session) || has_call(&waiting, session);
}

static void
start_some(void)
{
	char *folder = home_path("store");

	for (struct store_call *call, *next = TAILQ_FIRST(&waiting);
	     (call = next) && running_count < MOST_AT_ONCE;) {
		next = TAILQ_NEXT(call, entry);
		if (has_call(&running, call->session))
			continue;
		TAILQ_REMOVE(&waiting, call, entry);
		TAILQ_INSERT_TAIL(&running, call, entry);
		running_count++;
		helper_call_start(&(struct helper_call_plan){"store", folder, ERROR_STORAGE_FAILED,
		                                             on_reply, call},
		                  &call->request);
		buf_free(&call->request);
	}
	free(folder);
}

void
store_call(const char *session, struct buf *request, reply_callback *done, void *context)
{
	struct store_call *call = xcalloc(1, sizeof(*call));

	json_close(request, '}');
	*call = (struct store_call){.session = xstrdup(session ?: ""),
	                            .request = *request,
	                            .done = done,
	                            .context = context};
	*request = (struct buf){0};
	TAILQ_INSERT_TAIL(&waiting, call, entry);
	start_some();
}
