/* `complete`: offers completions at a cursor. */
#include "supervisor/local/session.h"
#include "supervisor/session/request_type.h"

static const struct local_handler local_handler = {
    .job = JOB_COMPLETE, .answer_fields = {"matches", "start", "end", "types"}};

REQUEST_TYPE(complete, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler);
