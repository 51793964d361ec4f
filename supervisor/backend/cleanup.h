/*
 * Sees that a remote sandbox is destroyed when it is released, or when the supervisor dies. The
 * clean-up process is replaced if it is killed. A `destroy` that fails is tried a few more times
 * here, sooner than by the child that helper_start_cleanup() describes.
 */
#pragma once

#include "supervisor/backend/helper.h"

/* Both are called from the loop, after cleanup_release(). */
struct cleanup_events {
	void (*failed)(void *context, const char *message); /* for each failed attempt */
	void (*ended)(void *context, bool is_gone);         /* the struct cleanup is then freed */
};

/* `helper` must last until `ended` is called. */
struct cleanup *cleanup_new(const struct helper *helper, const struct cleanup_events *events,
                            void *context);

/* Whether a clean-up process is waiting just now. */
bool cleanup_is_held(const struct cleanup *cleanup);

/* The caller also sets the helper's CELLAR_SANDBOX_ID, for a process that replaces this one. */
void cleanup_tell_id(struct cleanup *cleanup, const char *id);

/* Has the sandbox destroyed now. */
void cleanup_release(struct cleanup *cleanup);

/* Whether any clean-up is between two attempts. */
bool cleanups_are_pausing(void);
