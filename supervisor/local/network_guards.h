/* What a session's cells and processes are told of its network: guards of kind `network`. */
#pragma once

#include "common/strlist.h"

struct local_session;
struct run;

/* Different guards for one run, or waiting for the next. */
#define MAX_NETWORK_GUARDS 12

/* Whether the run is a cell or a process that may be using the network now. */
bool network_run_is_active(const struct run *run);

/* `rule` is the host that would have to be allowed, or NULL. A run gets a message only once. */
void network_guard_run(struct run *run, const char *message, const char *rule);

/* Tells each of the session's active runs, and returns whether there was any. */
bool network_guard_active(struct local_session *session, const char *message, const char *rule);

/* Keeps the guard for network_guard_kept(), which gives it to a run that begins. */
void network_guard_next(struct local_session *session, const char *message, const char *rule);
void network_guard_kept(struct run *run);
