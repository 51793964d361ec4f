/* Keeps live sessions from changing an interpreter that may be started outside a sandbox. */
#pragma once

#include "supervisor/session/path_lookup.h"
#include "supervisor/session/session.h"

/*
 * Fills in what a new session is to keep read-only in its workspace: the paths of the interpreters
 * that its `open` names, of the configured kernels, and of the other live sessions.
 *
 * Refuses the session if such a path is missing, so that a cell could make it; or if a live session
 * can change the `interpreter`, since a built sandbox cannot be tightened. The options are filled
 * in even then.
 */
enum error_code interpreter_guard_plan(struct session *session, const struct json *fields,
                                       const struct path_lookup *lookup, struct buf *why);

/* Whether a live session keeps read-only the `interpreters` that a joining `open` names. */
bool interpreter_guard_check_join(const struct session *session, const struct path_lookup *lookup,
                                  struct buf *why);
