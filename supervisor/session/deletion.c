#include "supervisor/session/deletion.h"

#include <ev.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/backend/records.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/storing.h"
#include "supervisor/services/checkpoints.h"
#include "supervisor/session/catalog.h"

/* The wait doubles, so the last try comes after about four minutes. */
#define FIRST_WAIT_SECONDS 0.5
#define RETRIES 9

struct deletion {
	char *name, *options;
	struct session *session;
	struct request *request;
	int retries_left;
	ev_timer retry;
};

static void
free_deletion(struct deletion *deletion)
{
	free(deletion->name);
	free(deletion->options);
	free(deletion);
}

/* After the last try the name is listed as stopped, so that a `close` can still reach it. */
static void
retry_or_give_up(struct deletion *deletion)
{
	if (deletion->retries_left > 0) {
		ev_timer_set(&deletion->retry,
		             FIRST_WAIT_SECONDS * (1 << (RETRIES - deletion->retries_left)), 0);
		ev_timer_start(EV_DEFAULT, &deletion->retry);
		deletion->retries_left--;
		return;
	}
	if (deletion->options && !catalog_find(deletion->name))
		catalog_note(deletion->name, deletion->options);
	free_deletion(deletion);
}

static void
on_reply(void *context, const struct json *reply)
{
	struct deletion *deletion = context;
	struct session *session = deletion->session;
	struct request *request = deletion->request;

	if (reply_code(reply)) {
		log_warning("cannot delete what %s stored: %s", deletion->name,
		            reply_message(reply));
		if (session)
			session->close_failure = xstrdup(reply_message(reply));
		deletion->session = NULL;
		retry_or_give_up(deletion);
	} else {
		free_deletion(deletion);
	}
	if (request && !storing_failed(request, reply))
		request_succeed(request);
	if (session)
		lifecycle_release(session);
}

static void
ask_store(struct deletion *deletion)
{
	struct buf call;

	store_begin(&call, "delete", deletion->name);
	store_call(deletion->name, &call, on_reply, deletion);
}

static void
on_retry(struct ev_loop *loop UNUSED, ev_timer *timer, int events UNUSED)
{
	struct deletion *deletion = CONTAINER_OF(timer, struct deletion, retry);
	const char *name = deletion->name;

	/* What a later session of that name has stored is not ours to delete. */
	if (catalog_find(name))
		free_deletion(deletion);
	else if (session_find(name) || store_is_busy_with(name))
		retry_or_give_up(deletion);
	else
		ask_store(deletion);
}

void
deletion_start(const char *name, struct session *session, struct request *request)
{
	if (!checkpoints_may_exist(name)) {
		if (request)
			request_succeed(request);
		return;
	}
	struct deletion *deletion = xcalloc(1, sizeof(*deletion));
	bool will_client_retry = request || (session && session->is_named);

	/* A durable supervisor cannot tell whether the name has come into use again. */
	*deletion = (struct deletion){.name = xstrdup(name),
	                              .options = xstrdup(catalog_find(name)),
	                              .session = session,
	                              .request = request,
	                              .retries_left =
	                                  will_client_retry || settings.is_durable ? 0 : RETRIES};
	ev_init(&deletion->retry, on_retry);
	catalog_forget(name);
	if (session)
		lifecycle_retain(session);
	if (settings.backend_count > 0 && !settings.is_remote)
		records_forget(name);
	ask_store(deletion);
}
