/* Starts supervisors. Failures are reported here. */
#pragma once

#include "client/options.h"
#include "protocol/places.h"

/* How long the per-user supervisor stays once it is empty, in seconds. */
#define PER_USER_IDLE_SECONDS "600"

struct private_supervisor {
	pid_t pid;
	int socket;
	int log; /* an unnamed file, which is read only after a failure */
};

/* The supervisor serves this process alone, and ends with the socket. `python` may be NULL. */
bool launch_private(const struct options *options, const char *python,
                    struct private_supervisor *started);

/*
 * True if the supervisor now serves, or if another supervisor, perhaps still starting, has the
 * home.
 */
bool launch_per_user(const struct options *options, const struct places *places);

/* Repeats an ended private supervisor's warnings about sandboxes that it could not delete. */
void launch_report_undeleted(int log);

/* Reports a failure, with the end of what a log holds after `start`. Returns false. */
bool launch_report_log(const char *failure, int log, off_t start);
