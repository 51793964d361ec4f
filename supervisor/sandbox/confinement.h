/* How sessions are confined: the isolation that this machine allows, and what cells may see. */
#pragma once

#include "protocol/errors.h"
#include "protocol/launch.h"

/* Reads the settings and home_hidden(), and runs a trial if need be. Call again after a reload. */
void confinement_configure(void);

/* The isolation of new sessions. The name is NULL if no session can be opened. */
enum isolation confinement_isolation(void);
const char *confinement_name(void);

/* Fills in a launch's isolation and limits, or refuses it. A `memory_mb` of 0 is no limit. */
enum error_code confinement_plan(struct launch *launch, int64_t memory_mb, struct buf *why);

/* Appends the message for a template. False, with errno, if the filter cannot be had. */
bool confinement_encode(const struct launch *launch, struct buf *out);

/* Notes what a template says that its interpreter is made of: paths, each with a NUL. */
void confinement_note_interpreter(const char *paths, size_t len);

/* The paths that cells cannot see, and those that they cannot change. */
const struct strlist *confinement_hidden(void);
void confinement_list_read_only(const struct launch *launch, struct strlist *paths);

/* Add those two lists to an open JSON array. */
void confinement_put_hidden(struct buf *out);
void confinement_put_read_only(const struct launch *launch, struct buf *out);
