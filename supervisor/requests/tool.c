/* `tool`: calls a tool for the client, under the same grants as a cell. */
#include <math.h>

#include "supervisor/config/settings.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/remote/remote.h"
#include "supervisor/services/tools.h"
#include "supervisor/session/request_type.h"

static double
allowance(const struct remote_session *remote UNUSED, const struct request *request UNUSED)
{
	return settings.download_timeout > 0 ? settings.download_timeout + PROMPT_SECONDS
	                                     : INFINITY;
}

static const struct local_handler local_handler = {.receive = immediate_receive,
                                                   .task = tools_start,
                                                   .task_needs_kernel = tools_need_kernel,
                                                   .take_turn = immediate_take_turn};

static const struct remote_handler remote_handler = {.allowance = allowance,
                                                     .newer_field = "immediate",
                                                     .older_behaviour =
                                                         "whose tools always wait their turn",
                                                     .has_data_result = true};

REQUEST_TYPE(tool, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_ORDERED,
             .local = &local_handler, .remote = &remote_handler);
