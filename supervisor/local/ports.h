/*
 * A session's forwarded ports. The supervisor holds each listener until the session ends, and a
 * program (protocol/forward.h) serves it in the sandbox that the session has at the time.
 */
#pragma once

#include "supervisor/net/request.h"

struct local_session;

/* All zeros is none. */
LIST_HEAD(ports, port);

/* Answers a `forward`. */
void ports_forward(struct local_session *session, struct request *request);

/* Call when the session has a new kernel, which may be in another sandbox. */
void ports_follow_kernel(struct local_session *session);

void ports_close(struct local_session *session);
