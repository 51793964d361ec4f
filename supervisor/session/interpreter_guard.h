/* What an `open` must do so that no live session can change an interpreter that may be started. */
#pragma once

#include "supervisor/session/path_lookup.h"
#include "supervisor/session/session.h"

/*
 * Fills in what a new session is to keep read-only in its workspace: the interpreters that the
 * fields of its `open` name, the configured kernels', and those of the other live sessions.
 *
 * Refuses the session if a cell could make such a path because it is missing, or if a live session
 * can change the `interpreter`: a sandbox is built once. The options are filled in even so.
 */
enum error_code interpreter_guard_plan(struct session *session, const struct json *fields,
                                       const struct path_lookup *lookup, struct buf *why);

/* Whether a live session keeps read-only the `interpreters` of an `open` that would join it. */
bool interpreter_guard_check_join(const struct session *session, const struct path_lookup *lookup,
                                  struct buf *why);
