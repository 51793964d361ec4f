/* `merge`: writes an isolated fork's changes into its parent's workspace. */
#include "supervisor/base/helper_call.h"
#include "supervisor/local/changes.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/remote.h"
#include "supervisor/remote/translation.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/sharing.h"

/* Grants are judged here, so the taint is passed here too. An adopted fork knows no parent's name.
 */
static void
respond(struct remote_session *fork, struct request *request, const struct json *response)
{
	const char *name = fork->parent_name ?: json_string(json_get(response, "merged_into"));
	struct session *parent = name && !reply_code(response) ? registry_find(name) : NULL;

	if (parent)
		sharing_pass_taint(parent, &fork->base);
	translation_respond(fork, request, response);
}

static const struct local_handler local_handler = {.task = merge_start};
static const struct remote_handler remote_handler = {.respond = respond};

REQUEST_TYPE(merge, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler, .remote = &remote_handler);
