/* The seccomp filter that has a keeper look at each rename first: see worker/keeper/renames.h. */
#pragma once

/* As a rename's sixth argument, this lets the call through. It is no secret. */
#define RENAME_UNFILTERED 0x72656e61

/*
 * Filters the calling thread and its descendants, and returns the listener. -1 if Linux refuses, as
 * it does where an ancestor's keeper is listening already. Takes no lock.
 */
int rename_filter_install(void);
