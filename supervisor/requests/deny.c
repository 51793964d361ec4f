/* `deny`: refuses a waiting call. */
#include "supervisor/permissions/approvals.h"
#include "supervisor/session/request_type.h"

static void
handle(struct request *request)
{
	approvals_settle(request, false);
}

REQUEST_TYPE(deny, .roles = ROLE_ADMIN, .handle = handle);
