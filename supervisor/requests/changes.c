/* `changes`: what the session has changed in its workspace, as a list and as a patch. */
#include "supervisor/local/changes.h"
#include "supervisor/local/session.h"
#include "supervisor/session/request_type.h"

static const struct local_handler local_handler = {.task = changes_start};

REQUEST_TYPE(changes, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler);
