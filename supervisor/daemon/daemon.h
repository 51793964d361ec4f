/* The running supervisor as a whole: its signals, its service manager, reloading and stopping. */
#pragma once

#include "supervisor/config/options.h"
#include "supervisor/net/request.h"

/* Before anything is created, so that a signal during start-up still gets a tidy end. */
void service_catch_signals(const struct options *options);

/* Says that it is ready, and runs until every session has ended and every request is answered. */
void service_run(void);

void service_stop(const char *reason);
bool service_is_stopping(void);
double service_uptime(void);

void handle_reload(struct request *request);
void handle_shutdown(struct request *request);
