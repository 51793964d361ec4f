/* `describe`: documents the name at a cursor. */
#include "supervisor/local/session.h"
#include "supervisor/session/request_type.h"

static const struct local_handler local_handler = {.job = JOB_DESCRIBE,
                                                   .answer_fields = {"text", "data"}};

REQUEST_TYPE(describe, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler);
