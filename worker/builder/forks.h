/*
 * The builder of isolated forks: see protocol/setup.h.
 *
 * A process can enter only namespaces that are nested in its own. So a fork's user and PID
 * namespaces are made inside its parent's, whose first keeper adopts the fork's. The parent's cells
 * can see the process that builds the sandbox, and cannot reach the host's files through it only
 * because it is not dumpable.
 */
#pragma once

#include <stdnoreturn.h>

/* Serves the socket to its end. */
noreturn void forks_run(int socket);
