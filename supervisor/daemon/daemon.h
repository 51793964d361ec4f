/* The running supervisor as a whole: its signals, its service manager, reloading and stopping. */
#pragma once

#include "common/buf.h"
#include "supervisor/config/options.h"

/* Call before anything is created, so that a signal during start-up still gets a tidy end. */
void daemon_catch_signals(const struct options *options);

/* Announces readiness, and runs until every session has ended and every request is answered. */
void daemon_run(void);

/* On failure the settings in force are kept. */
bool daemon_reload(struct buf *why);

void daemon_stop(const char *reason);
bool daemon_is_stopping(void);
double daemon_uptime(void);

/* Writes the fields that both `hello` and `status` begin with. */
void daemon_put_identity(struct buf *out);
