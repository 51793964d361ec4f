/* `approve`: lets a waiting call go on. */
#include "supervisor/permissions/approvals.h"
#include "supervisor/session/request_type.h"

static void
handle(struct request *request)
{
	approvals_settle(request, true);
}

REQUEST_TYPE(approve, .roles = ROLE_ADMIN, .handle = handle);
