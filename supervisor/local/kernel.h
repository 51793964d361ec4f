/* A local session's own worker. The worker's events become events of the session's lifecycle. */
#pragma once

#include "supervisor/local/session.h"

/* Sets `worker`, and the session's folders if it has none. A spare may be ready already. */
void kernel_start(struct local_session *session);

/* For a session whose files must exist before its kernel starts, and which cannot use a spare. */
void kernel_make_folders(struct local_session *session);

/* Why a kernel did not start, with what it wrote. For free(3). */
char *kernel_describe_failure(struct local_session *session, const struct worker_end *end);

/* When a new kernel is ready: gives the kernel the session's limits and environment. */
void kernel_prepare(struct local_session *session);

/* Sets `worker` to a copy that is ready. */
void kernel_adopt(struct local_session *session, struct worker *copy);

/* For the service that gives a new kernel its documents. `start` gives a socket, or -1. */
void kernel_register_documents(int (*start)(struct session_options *options));

/* Calls that service for a new sandbox. -1 if it has no documents. */
int kernel_start_documents(struct session_options *options);
