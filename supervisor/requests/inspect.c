/* `inspect`: lists the kernel's variables. */
#include "supervisor/local/session.h"
#include "supervisor/session/request_type.h"

static const struct local_handler local_handler = {.job = JOB_INSPECT,
                                                   .answer_fields = {"variables"}};

REQUEST_TYPE(inspect, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler);
