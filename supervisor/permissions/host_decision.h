/*
 * Decides whether a sandbox may connect to a host, by the grants for `open_network`, and records
 * that. A question is JSON, since a durable supervisor's crosses an upstream:
 *
 *   sandbox            an id, for connection_log.h
 *   sessions           the names of those in the sandbox; the record has the first
 *   target             HOST:PORT
 *   listed             whether a rule of the session's covers the target
 *   approved           the host of a rule that a person has agreed to, and that covers the target
 *   crowded            too many of the sandbox's approvals are pending for another
 *   taint, untrusted   the most that any of the sessions has seen
 *
 * The reply is as in base/helper_call.h. ERROR_FORBIDDEN means that the target would have to be
 * listed. It has `remember` if the proxy need not ask again, and when it allows the connection:
 * `taint` and `untrusted`, for the sessions to rise to; `addresses`, as for a download; and
 * `approved` if a person has just agreed.
 *
 * A report is a question with `reason`: the proxy has refused by itself, and that is only recorded.
 * With `dropped`, it stands for so many refusals, of which no more is known.
 */
#pragma once

#include "supervisor/base/helper_call.h"

/* `done` is called once, from the loop, when the record is on the disk. */
struct host_decision *host_decision_start(const struct json *question, reply_callback *done,
                                          void *context);

/* The number of the approval that the decision waits for, or 0. */
int64_t host_decision_approval(const struct host_decision *decision);

/* `done` is not called. */
void host_decision_withdraw(struct host_decision *decision);

void host_decision_record(const struct json *report);
