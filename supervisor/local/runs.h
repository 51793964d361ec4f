/* The runs of a session that can be attached to: those under way, and the last to end. */
#pragma once

#include "supervisor/local/run.h"

/* Of those that have ended. The oldest go first. */
#define KEPT_FOREGROUND_RUNS 64
#define KEPT_UNNAMED_RUNS 8 /* in place of that, in an unnamed session */
#define KEPT_BACKGROUND_RUNS 1024
#define KEPT_RUN_BYTES (256 * MIB)

/* Clients' ids are remembered for longer, so that a run is still not repeated. */
#define KEPT_RUN_IDS 4096

/* The run that a cell or query is, made now if it has none yet. */
struct run *runs_of(struct local_session *session, struct request *request);

/* For a cell as it arrives. Returns false, having answered it, if it has been sent before. */
bool runs_admit(struct local_session *session, struct request *request);

/* One that never began is forgotten, so that it can be sent again. */
void runs_note_end(struct run *run, bool has_begun);

/* Of a run that has ended, and is not kept. */
void runs_remember_id(struct local_session *session, const char *id);

void runs_forget_ids(struct local_session *session);

struct run *runs_find(const struct local_session *session, const char *id);

/* Oldest first. With NULL, gives the first run. */
struct run *runs_next(const struct local_session *session, const struct run *run);
#define RUNS_FOREACH(run, session) for ((run) = NULL; ((run) = runs_next((session), (run)));)

/* The run that the request names. Answers the request if there is no such run. */
struct run *runs_named(struct local_session *session, struct request *request);
