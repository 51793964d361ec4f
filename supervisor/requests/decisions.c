/* `decisions`: the main supervisor takes a durable session's questions on its connections. */
#include "supervisor/local/network.h"
#include "supervisor/local/session.h"
#include "supervisor/session/request_type.h"

static bool
check(struct session *session UNUSED, struct request *request)
{
	if (!settings.is_durable)
		request_fail(request, ERROR_FORBIDDEN,
		             "only a durable supervisor takes \"decisions\"");
	return settings.is_durable;
}

/*
 * `approved` has the rules that a person agreed to at the `open`. The sender may have other grants
 * than those behind the earlier answers.
 */
static void
receive(struct local_session *session, struct request *request)
{
	JSON_FOREACH (rule, request_field(request, "approved"))
		network_approve(&session->base.options.network, json_string(rule));
	network_reconsider(session);
	decider_serve(&session->decider, request);
}

static const struct local_handler local_handler = {.receive = receive};

REQUEST_TYPE(decisions, .roles = ROLE_CLIENT, .check = check, .local = &local_handler);
