/* `spawn`: starts a process in the session's sandbox, beside the kernel. */
#include "supervisor/local/immediate.h"
#include "supervisor/local/process_start.h"
#include "supervisor/remote/deadlines.h"
#include "supervisor/session/command_guard.h"
#include "supervisor/session/request_type.h"

static const struct local_handler local_handler = {.receive = process_start_receive,
                                                   .task = process_start_task,
                                                   .task_needs_kernel = request_always,
                                                   .take_turn = immediate_take_turn};

static const struct remote_handler remote_handler = {.allowance = deadlines_allow_slow};

REQUEST_TYPE(spawn, .roles = ROLE_CLIENT, .flags = REQUEST_MAY_WAIT | REQUEST_SPAWNS,
             .check = command_guard_check, .local = &local_handler, .remote = &remote_handler);
