/*
 * A session's steps of undo: the copies that were parked before its protected cells, and which of
 * them are kept. The last cell's always is. The older ones are kept up to the session's
 * `undo_steps`, while the memory that they alone hold is within the budget, and until memory runs
 * short. A step that goes takes all older steps with it, so the rest are always the last cells.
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
	unsigned unprotected; /* cells that have run since, with no step of their own */

	/* Private. */
	pid_t kernel;     /* the one whose next report tells what this step alone holds */
	uint64_t held_kb; /* what the next newer step does not have */
};

/* NULL if there is none. */
struct undo_step *undo_steps_newest(const struct local_session *session);

/* The flags with which to copy the kernel for a step. */
uint32_t undo_steps_copy_flags(const struct local_session *session);

/* Takes over `parked` and `title`, and discards the steps that no longer fit. */
void undo_steps_add(struct local_session *session, struct worker *parked, char *title);

/* Whether `count` cells can be undone. If not, `why` has the cause and the remedy. */
bool undo_steps_suffice(const struct local_session *session, unsigned count, struct buf *why);

void undo_steps_discard_newest(struct local_session *session);

/* For a cell that declines protection: the newest step too gives way if memory runs short. */
void undo_steps_expose_newest(struct local_session *session);

/* The session's kernel is now a copy of its newest step, or of the newer one just discarded. */
void undo_steps_note_takeover(struct local_session *session);

/* Discards all but the newest `kept`. */
void undo_steps_trim(struct local_session *session, unsigned kept, enum undo_loss cause);
