/*
 * Durable sessions. They live in a durable supervisor: a second supervisor, which the main
 * supervisor starts, and which outlives the main supervisor. The durable supervisor keeps the
 * sessions' deadlines, journals and snapshots, so nothing has to be carried over. The two speak the
 * public protocol, so their versions may differ.
 */
#pragma once

#include "protocol/places.h"
#include "supervisor/config/options.h"
#include "supervisor/remote/remote.h"

/* What a durable supervisor is started with, beyond its flags. */
enum durable_fd {
	DURABLE_LISTENER_FD = 3,
	DURABLE_HIDDEN_FD, /* a file of paths that cells must not see, each with a NUL */
};

extern const struct remote_kind durable_kind;

/*
 * At start-up, with the home locked: adopts the sessions of live durable supervisors, and removes
 * the files of dead durable supervisors. Runs the loop meanwhile. Until this is called, durable
 * sessions are not possible.
 */
void durable_adopt(const struct options *options, const struct places *places);
bool durable_is_possible(void);

/* A durable supervisor's socket that survives the loss of the runtime folder. For free(3). */
char *durable_socket_in_home(const char *home, const char *id);

/* Later sessions get a new durable supervisor, which has the settings as they are then. */
void durable_retire(void);
