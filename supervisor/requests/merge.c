/* `merge`: writes an isolated fork's changes into its parent's workspace. */
#include "supervisor/local/changes.h"
#include "supervisor/local/session.h"
#include "supervisor/session/request_type.h"

static const struct local_handler local_handler = {.task = merge_start};

REQUEST_TYPE(merge, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler);
