/*
 * Sees that a sandbox is destroyed: when it is released, or when we die. The process that waits to
 * do so is replaced if it is killed, and a `destroy` that fails is tried a few more times
 * here, sooner than by the child that helper_arm() describes.
 */
#pragma once

#include "supervisor/backend/helper.h"

/* Both come from the loop, after the release. */
struct cleanup_events {
	void (*failed)(void *context, const char *message); /* for each attempt that does */
	void (*ended)(void *context, bool is_gone); /* the clean-up process has been freed */
};

/* `helper` must last until it has ended. */
struct cleanup *cleanup_new(const struct helper *helper, const struct cleanup_events *events,
                            void *context);

/* Whether a process is waiting just now. */
bool cleanup_is_held(const struct cleanup *cleanup);

/* The helper's CELLAR_SANDBOX_ID must have been set too, for a replacement. */
void cleanup_tell_id(struct cleanup *cleanup, const char *id);

void cleanup_release(struct cleanup *cleanup);

/* Whether any is between two attempts. */
bool cleanups_are_pausing(void);
