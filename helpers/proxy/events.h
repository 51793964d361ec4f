/* What the proxy tells the supervisor: see protocol/proxy.h. Each event is written at once. */
#pragma once

#include "helpers/proxy/problem.h"

/* `target` may be NULL, or have no host. */
void events_report(const struct problem *problem, const struct endpoint *target);

/* Sends the count of the refusals that were not reported, if any. A timer does that too. */
void events_report_dropped(void);

void events_ask(int64_t id, const struct endpoint *target);

/* An event with no fields. */
void events_confirm(const char *name);
