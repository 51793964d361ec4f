/* Where a supervisor keeps things, and so where its clients look. All paths are absolute. */
#pragma once

#include "common/buf.h"
#include "protocol/errors.h"

/* The files of the audit log, in `state`/audit. */
#define AUDIT_DAY_PATTERN "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].jsonl"

struct places {
	char *state; /* DIR, or $XDG_STATE_HOME/cellar */
	char *run;   /* DIR/run, or $XDG_RUNTIME_DIR/cellar, or without that `state`/run */
	char *client_socket;
	char *admin_socket;
	char *log; /* of a supervisor that `cellar` started */
};

/* `home` is the DIR of --home, or NULL. This creates nothing. */
bool places_find(const char *home, struct places *places, struct buf *why);
void places_free(struct places *places);

/* The same places with `state`/run as `run`, which depends on no login. A supervisor uses both. */
void places_in_home(const struct places *places, struct places *in_home);

/* Whether the user who gave this as a socket's path probably meant a host or a port. */
bool places_is_like_network_address(const char *socket);

/* What to say after such a path. */
#define NOT_A_NETWORK_ADDRESS " names a file, not a network address" SEE_RUNBOOK("not-a-port")

/* The file read without --config: DIR/cellar.conf, or $XDG_CONFIG_HOME/cellar/cellar.conf. */
char *places_config(const char *home); /* for free(3); NULL if the user has no home */

/* $XDG_CACHE_HOME/cellar, which has the backends' bundles. The same. */
char *places_cache(void);

/* The record of the paths that cells have been able to write: see docs/security.md. The same. */
char *places_exposed(void);

/* For host folders: journals, and the files that undos have replaced: see docs/files.md. The same.
 */
char *places_undo(void);
