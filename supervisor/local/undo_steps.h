/*
 * A session's undo steps: the copies that were parked before its protected cells. The newest step
 * is always kept. Older steps are kept up to the session's `undo_steps`, while their unshared
 * memory is within the budget, and until memory runs short. Dropping a step drops all older steps,
 * so the remaining steps always belong to the latest cells.
 */
#pragma once

#include "supervisor/local/session.h"

/* Or a quarter of the session's memory_mb, if that is less. */
#define UNDO_BUDGET_MB 512

struct undo_step {
	TAILQ_ENTRY(undo_step) entry;
	struct local_session *session;
	struct worker *worker;
	char *title;          /* of its cell */
	int64_t first_span;   /* of its cell: see tracking.h */
	unsigned unprotected; /* cells that have run since, with no step of their own */

	/* Private. */
	pid_t kernel;         /* the kernel whose next report gives this step's unshared memory */
	uint64_t unshared_kb; /* memory not shared with the next newer step */
};

/* NULL if there is none. */
struct undo_step *undo_steps_newest(const struct local_session *session);

/* The first span that an undo can still reach. */
int64_t undo_steps_first_span(const struct local_session *session);

/* The flags with which to copy the kernel for a step. */
uint32_t undo_steps_copy_flags(const struct local_session *session);

/* Takes over `parked` and `title`, and discards the steps that no longer fit. */
void undo_steps_add(struct local_session *session, struct worker *parked, char *title,
                    bool is_precopy);

/* Whether `count` cells can be undone. If not, `why` has the cause and the remedy. */
bool undo_steps_suffice(const struct local_session *session, unsigned count, struct buf *why);

void undo_steps_discard_newest(struct local_session *session);

/* For a cell that declines protection: makes the newest step evictable too. */
void undo_steps_make_newest_evictable(struct local_session *session);

/* The session's kernel is now a copy of the newest step, or of a newer step just discarded. */
void undo_steps_note_takeover(struct local_session *session);

/* Discards all but the newest `kept`. */
void undo_steps_trim(struct local_session *session, unsigned kept, enum undo_loss cause);
