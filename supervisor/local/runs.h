/* A session's runs that can be attached to: those under way, and those that ended last. */
#pragma once

#include "supervisor/local/run.h"

/* Limits on the ended runs that are kept. The oldest are forgotten first. */
#define KEPT_FOREGROUND_RUNS 64
#define KEPT_UNNAMED_RUNS 8 /* the foreground limit in an unnamed session */
#define KEPT_BACKGROUND_RUNS 1024
#define KEPT_RUN_BYTES (256 * MIB)

/* Clients' ids are remembered for longer, so that a forgotten run is still not repeated. */
#define KEPT_RUN_IDS 4096

/* The run of a cell or query, which is made now if the request has none yet. */
struct run *runs_of(struct local_session *session, struct request *request);

/* For a cell or a `spawn` as it arrives. If it was sent before, takes the request over and gives
 * false. */
bool runs_admit(struct local_session *session, struct request *request);

/* A run that never began is forgotten, so that its cell can be sent again. */
void runs_note_end(struct run *run, bool has_begun);

/* Remembers the id of a run that has ended, and is not kept. */
void runs_remember_id(struct local_session *session, const char *id);

void runs_forget_ids(struct local_session *session);

struct run *runs_find(const struct local_session *session, const char *id);

/* Oldest first. With NULL, gives the first run. */
struct run *runs_next(const struct local_session *session, const struct run *run);
#define RUNS_FOREACH(run, session) for ((run) = NULL; ((run) = runs_next((session), (run)));)

/* The run that the request names. Answers the request if there is no such run. */
struct run *runs_named(struct local_session *session, struct request *request);
