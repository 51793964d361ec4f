/*
 * Destroys a remote sandbox on release, or when the supervisor dies. The clean-up process is
 * replaced if it is killed. This module retries a failed `destroy` a few times, sooner than the
 * child that helper_start_cleanup() describes.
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

/* Whether a clean-up process is running, and waits for its input to end. */
bool cleanup_is_armed(const struct cleanup *cleanup);

/* The caller must also set the helper's CELLAR_SANDBOX_ID, for any replacement process. */
void cleanup_set_id(struct cleanup *cleanup, const char *id);

/* Destroys the sandbox now. */
void cleanup_release(struct cleanup *cleanup);

/* Whether any clean-up is between two attempts. */
bool cleanups_are_pausing(void);
