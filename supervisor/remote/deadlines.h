/*
 * Deadlines for a remote supervisor that is not trusted to enforce them itself. The upstream is cut
 * when an answer is overdue.
 */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/remote/remote.h"

/* Beyond what the remote supervisor's own watchdog would take. */
#define SLACK_SECONDS 5

/* For a request that acts at once, and for a request that may start a kernel or copy files. */
#define PROMPT_SECONDS 60
#define SLOW_SECONDS 900

/* A remote_handler's `allowance`, and the default for ordered requests. */
double deadlines_allow_slow(const struct remote_session *remote, const struct request *request);

/* The same for a request that waits for as long as a run likes. */
double deadlines_allow_forever(const struct remote_session *remote, const struct request *request);

/* After a request has been forwarded. */
void deadlines_watch(struct remote_session *remote);

/* An interrupt that kills is on its way, so the running cell must end within its grace. */
void deadlines_expect_interrupt(struct remote_session *remote);

void deadlines_stop(struct remote_session *remote);

/* The allowance of a request that runs the user's code under a `timeout`. */
double deadlines_allow_code(const struct remote_session *remote, const struct request *request);
