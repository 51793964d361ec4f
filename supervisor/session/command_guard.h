/* Applies the check for catastrophic commands to a cell's `code`, or a process's command. */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/session/session.h"

/* As a request type's `check`. A request that must not run gets a pending error. */
bool command_guard_check(struct session *session, struct request *request);

/* Appends a `spawn`'s `command`, or its `argv` as a shell would take those words. */
void command_describe(const struct request *request, struct buf *out);
