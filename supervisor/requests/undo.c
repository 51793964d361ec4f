/* `undo`: undoes the last protected cells. */
#include "supervisor/local/undo.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/request_type.h"

static const struct local_handler local_handler = {.task = undo_start};

static const struct remote_handler remote_handler = {
    .newer_field = "steps", .older_behaviour = "which undoes one cell at a time"};

REQUEST_TYPE(undo, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler, .remote = &remote_handler);
