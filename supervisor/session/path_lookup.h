/*
 * Looks up the paths that an `open` names. Such a path may be on a mount that hangs, so the lookup
 * runs in a forked job, and the loop decides from the job's lists alone.
 */
#pragma once

#include "supervisor/base/forked_job.h"
#include "supervisor/session/options.h"

enum path_list {
	PATHS_WORKSPACE,  /* the canonical path, if the `open` has a workspace */
	PATHS_GRANT_NAME, /* the interpreter, as a grant names it */
	PATHS_OWN,        /* where that interpreter loads code from, unless it is configured */
	PATHS_NAMED,      /* the same for the `interpreters` field */
	PATHS_CONFIGURED, /* the same for the configured kernels, and the folders of PATH */
	PATHS_MISSING, /* paths of those three lists or other sessions, absent from the workspace */
	PATH_LISTS
};

struct path_lookup {
	struct strlist lists[PATH_LISTS];
};

/* When no lookup is needed, a zeroed struct path_lookup is the right result. */
bool path_lookup_is_needed(const struct session_options *options, const struct json *fields);

/* In the job, for an `open` that makes a session. Fails if the workspace is no folder. */
void path_lookup_for_new(const struct session_options *options, const struct json *fields,
                         struct forked_job_result *result);

/* In the job, for a live session. Its workspace is taken as it is, even if that has gone. */
void path_lookup_for_adopted(const struct session_options *options, const struct json *fields,
                             struct forked_job_result *result);

/* In the job, for an `open` that joins a session. Finds only PATHS_WORKSPACE and PATHS_NAMED. */
void path_lookup_for_join(const struct json *fields, struct forked_job_result *result);

/* On the loop. Call path_lookup_free() afterwards, even on failure. */
enum error_code path_lookup_read(struct forked_job_result *result, struct path_lookup *lookup,
                                 struct buf *why);

/* In place of a lookup that failed: takes each interpreter's path as written, with its prefix. */
void path_lookup_assume(const struct json *fields, struct path_lookup *lookup);

/* The first path of a list, or NULL. */
const char *path_lookup_first(const struct path_lookup *lookup, enum path_list list);

void path_lookup_free(struct path_lookup *lookup);

/* How any job passes lists of paths back. A path is bytes, and so cannot go as JSON. */
void path_lists_encode(const struct strlist *lists, size_t count, struct buf *out);
void path_lists_decode(const struct buf *text, struct strlist *lists, size_t count);
