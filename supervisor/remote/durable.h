/*
 * Durable sessions. They live in a durable supervisor: a second supervisor, which this one starts
 * and which outlives it. The durable supervisor keeps their deadlines, journals and snapshots, so
 * nothing has to be carried over, and the two speak the public protocol, so they may be of
 * different versions.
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
 * At start-up, with the home locked: adopts the sessions of the durable supervisors that are there,
 * and clears away those that are dead. It runs the loop meanwhile. Without this there are no
 * durable sessions.
 */
void durable_adopt(const struct options *options, const struct places *places);
bool durable_is_possible(void);

/* Where a durable supervisor listens whatever becomes of the runtime folder. For free(3). */
char *durable_socket_in_home(const char *home, const char *id);

/* Later sessions get a new durable supervisor, which has the settings as they are then. */
void durable_retire(void);
