/*
 * Decides on tool calls, and records them in the audit log. Whoever carries out a call submits a
 * `decision` message before the call and a `result` message after. Messages are JSON, because a
 * remote session's cross an upstream: the remote supervisor submits, and this supervisor decides.
 *
 * A message has `event`, `call`, `tool` and `target`. A decision adds the members of a struct
 * claim, or `error` for a call that is refused already. A result adds `error` or `bytes`. `seen` is
 * the `taint` and `untrusted` that the session gets from a result, or from a decision's refusal.
 *
 * The reply is as in base/helper_call.h. If a decision has `at_once` and would have to wait for a
 * person, the reply has `needs_approval`, and nothing is recorded. The caller then stops the cell's
 * clock, and submits the decision again without `at_once`. A permission has `approved` if a person
 * gave it.
 *
 * A `locate` message has only the `path` and the `folder` for grants_mean_host(), whose answer is
 * the reply's `is_hosts`. It allows nothing, and is not recorded.
 */
#pragma once

#include "supervisor/base/helper_call.h"
#include "supervisor/session/session.h"

/*
 * `listener`, which may be NULL, is told of a pending approval. A remote supervisor also reaches
 * the deciding supervisor through `listener`. `done` is called once, from the loop, when the record
 * is on the disk.
 */
struct submission *authority_submit(struct session *session, const struct buf *message,
                                    struct request *listener, reply_callback *done, void *context);

bool authority_awaits_approval(const struct submission *submission);

/* `done` is not called, and the session may be freed. A record in progress is still written. */
void authority_withdraw(struct submission *submission);

/* At start-up, with the home locked. Runs the loop meanwhile. Gives 0, or the exit status. */
int authority_check_audit(bool accept_break, struct buf *why);
