/*
 * A takeover replaces a session's kernel with a copy of a parked kernel: for `restore`, `undo`, a
 * `%undo` cell and a recovery.
 *
 * The copy inherits or takes again the locks and listeners of its source, so nothing else may have
 * them. First the old kernel is killed, with the processes that are younger than the parked copy.
 * Then, unless the chosen parked copy is holding descriptors (see JOB_HOLD), the other parked
 * copies are told to release theirs. The copy is ordered once they have, and once every worker that
 * the session has discarded is dead. A parked copy with no open files is copied during that wait,
 * since a large kernel is as slow to die as to copy.
 */
#pragma once

#include "supervisor/local/copying.h"

/* Work to be done once the old kernel has gone, and before the copy is ordered. */
struct takeover_step {
	void (*start)(struct takeover_step *step, const struct worker *parked);
	bool has_started;

	/* For the work to set. A restart waits for it. */
	bool is_done;
	char *failure; /* fails the takeover */
};

/*
 * `step` may be NULL. `plan` is as for copying_start(), but the copy is already the session's
 * kernel when `made` is called. If the takeover fails after killing a kernel, `generation` has
 * risen, the message says so, and `parked` can be tried again. Discard any unwanted parked copies
 * before this call.
 */
struct task *takeover_start(const struct copying *plan, struct worker *parked,
                            struct takeover_step *step);

/* True if a takeover still needs this discarded worker, and will kill it afterwards. */
bool takeover_defer_kill(struct local_session *session, const struct worker *worker);
