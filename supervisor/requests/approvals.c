/* `approvals`: lists the calls that wait for a person. */
#include "supervisor/permissions/approvals.h"
#include "supervisor/session/request_type.h"

REQUEST_TYPE(approvals, .roles = ROLE_ADMIN, .handle = approvals_list);
