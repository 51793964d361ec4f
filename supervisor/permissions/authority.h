/*
 * Decides on calls, and writes them down. Whoever carries a call out submits a `decision` message
 * before it and a `result` after it. They are JSON, because for a session that lives in another
 * supervisor they cross an upstream: that one submits, and ours decides.
 *
 * A message has `event`, `call`, `tool` and `target`. A decision adds the members of a struct
 * claim, or for what is refused already, `error`. A result adds `error` or `bytes`. `seen` is the
 * `taint` and `untrusted` that a result brings the session, or that a decision's refusal would.
 *
 * A verdict is a reply as in helper_call.h. If a decision has `at_once` and would have to wait for
 * a person, its verdict has `needs_approval`, and nothing is recorded: stop the clock, and submit
 * it again without.
 */
#pragma once

#include "supervisor/base/helper_call.h"
#include "supervisor/session/session.h"

/*
 * `listener` may be NULL. It is told of an approval, and on the remote supervisor is how ours is
 * reached. `done` is called once, from the loop, when the record is on the disk.
 */
struct submission *authority_submit(struct session *session, const struct buf *message,
                                    struct request *listener, reply_callback *done, void *context);

bool authority_awaits_person(const struct submission *submission);

/* `done` is not called, and the session may be freed. What was being written is still written. */
void authority_withdraw(struct submission *submission);

/* At start-up, with the home locked. It runs the loop meanwhile. Gives 0, or the exit status. */
int authority_check_audit(bool accept_break, struct buf *why);
