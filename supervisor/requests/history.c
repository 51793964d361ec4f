/* `history`: gives a page of the cells that the session has run. */
#include "supervisor/local/history.h"
#include "supervisor/local/session.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/request_type.h"

static const struct local_handler local_handler = {.receive = history_answer};

static const struct remote_handler remote_handler = {.answer_bytes = 2 * MIB};

REQUEST_TYPE(history, .roles = ROLE_CLIENT, .local = &local_handler, .remote = &remote_handler);
