#include "supervisor/remote/expiry.h"

#include "common/log.h"
#include "supervisor/remote/forward.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/catalog.h"

void
expiry_touch(struct relay *relay)
{
	struct session *session = relay->session;

	relay->is_expiring = false;
	deadline_set(&session->expiry, relay->ordered == 0 ? session->options.idle_timeout : 0);
}

static bool
is_in_use(const struct relay *relay)
{
	return relay->is_held || relay->is_closing || attachments_are_holding(relay->session);
}

static void
retire(struct session *session)
{
	/* Without `keep`, its checkpoints would go too. */
	bool keep = session->is_named &&
	            (!session->options.launch.workspace || catalog_find(session->name));

	log_info("session %s has expired", session->name);
	relay_forward(session, request_internal(REQUEST_CLOSE, session->name, "keep", keep));
}

static void
on_runs_known(struct relay *relay, struct request *request, const struct json *response)
{
	bool stays = !response || !relay->is_expiring || is_in_use(relay);

	JSON_FOREACH (run, json_get(response, "runs"))
		stays |= json_equals(json_get(run, "state"), "running");
	relay->is_expiring = false;
	request_succeed(request);
	if (!stays)
		retire(relay->session);
}

/* Only the remote supervisor knows of its background runs. */
static void
on_expiry(struct deadline *deadline)
{
	struct session *session = CONTAINER_OF(deadline, struct session, expiry);
	struct relay *relay = session->relay;

	if (relay->is_expiring || is_in_use(relay))
		return;
	if (!relay->user.upstream) {
		retire(session);
		return;
	}
	relay->is_expiring = true;
	forward_start(relay, request_internal(REQUEST_RUNS, session->name, NULL, false),
	              on_runs_known);
}

void
expiry_init(struct relay *relay)
{
	deadline_init(&relay->session->expiry, on_expiry);
}
