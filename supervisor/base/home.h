/* The folders that a supervisor keeps its state in, and the lock that makes them its alone. */
#pragma once

#include "common/strlist.h"
#include "protocol/places.h"

/* Makes the home if need be, locks it, and has what an earlier supervisor left there removed. */
bool home_open(const struct places *places, struct buf *why);

/* Instead of that: a temporary home, which goes when this process does. */
bool home_open_private(struct buf *why);

/* Or, for a durable supervisor: the same for its own folder in another supervisor's home. */
bool home_open_held(const char *state, const char *id, struct buf *why);

/* Tells those who find the lock but no socket whether to wait: see home_lock.h. */
void home_set_serving(bool serving);

/* Locks the home again if its lock file is gone. False if the home is gone too, or another's. */
bool home_keep_lock(void);
char *home_lock_path(void); /* for free(3) */

/* A path in the home; for a durable supervisor, in its supervisor's. For free(3). */
char *home_path(const char *name);

/*
 * Adds a path, which need not exist yet, to the supervisor's own paths, which no sandbox may show.
 * Opening a home adds its folders.
 */
void home_hide(const char *path);
const struct strlist *home_hidden(void);

/* Makes a folder of our own 0700, whether or not it exists. */
bool home_secure_folder(const char *path, struct buf *why);

/* Makes the folder that holds the sessions' folders, if it is missing. */
void home_restore_scratch(void);

/* Does that, and gives a new path for a session's files, which does not exist yet. For free(3). */
char *home_session_folder(void);

/* A new file that has no name, on a disk if there is a choice; or -1, with errno. */
int home_open_unnamed_file(void);

/* Waits until the sessions' files are gone, and unlocks the home. */
void home_close(void);
