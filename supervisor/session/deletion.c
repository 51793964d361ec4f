#include "supervisor/session/deletion.h"

#include <ev.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/base/store.h"
#include "supervisor/config/settings.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/registry.h"

/* The wait doubles, so the last try comes after about four minutes. */
#define FIRST_WAIT_SECONDS 0.5
#define RETRIES 9

struct deletion {
	char *name, *options;
	deletion_callback *done;
	void *context;
	int retries_left;
	ev_timer retry;
};

static void (*forget_elsewhere)(const char *name);

void
deletion_register(void (*forget)(const char *name))
{
	forget_elsewhere = forget;
}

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
	deletion_callback *done = deletion->done;
	enum error_code code = reply_code(reply);

	context = deletion->context;
	deletion->done = NULL;
	if (code) {
		log_warning("cannot delete what %s stored: %s", deletion->name,
		            reply_message(reply));
		retry_or_give_up(deletion);
	} else {
		free_deletion(deletion);
	}
	if (done)
		done(context, code, code ? reply_message(reply) : NULL);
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

	/* A later session of that name may have stored something, which must not be deleted. */
	if (catalog_find(name))
		free_deletion(deletion);
	else if (registry_find(name) || store_is_busy_with(name))
		retry_or_give_up(deletion);
	else
		ask_store(deletion);
}

bool
deletion_start(const char *name, bool will_client_retry, deletion_callback *done, void *context)
{
	if (!catalog_may_have(name))
		return false;

	struct deletion *deletion = xcalloc(1, sizeof(*deletion));

	/* A durable supervisor cannot tell whether the name has come into use again. */
	*deletion = (struct deletion){.name = xstrdup(name),
	                              .options = xstrdup(catalog_find(name)),
	                              .done = done,
	                              .context = context,
	                              .retries_left =
	                                  will_client_retry || settings.is_durable ? 0 : RETRIES};
	ev_init(&deletion->retry, on_retry);
	catalog_forget(name);
	if (forget_elsewhere && settings.backend_count > 0 && !settings.is_remote)
		forget_elsewhere(name);
	ask_store(deletion);
	return true;
}

static void
answer(void *request, enum error_code code, const char *failure)
{
	if (code)
		request_fail(request, code, "%s", failure);
	else
		request_succeed(request);
}

void
deletion_answer(struct request *request)
{
	if (!deletion_start(request_string(request, "session"), true, answer, request))
		request_succeed(request);
}
