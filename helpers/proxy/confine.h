/*
 * Leaves the proxy little more than the network, in case a cell or a server takes it over. It can
 * then read only what lookups need, write no file, start no program, and reach no UNIX socket, such
 * as the supervisor's. Landlock and seccomp are left out where Linux lacks them.
 */
#pragma once

#include "common/buf.h"

/* The sanitizers must trace the process, read /proc and write their reports. */
#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

/* Before any secret is read: no capabilities, no new privileges, no core dump and no tracer. */
bool confine_privileges(struct buf *why);

/* Before any thread is started, or any client heard. */
bool confine_access(struct buf *why);
