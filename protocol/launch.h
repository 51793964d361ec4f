/* What one session is given: its folders, its isolation and its limits. */
#pragma once

#include <stdint.h>

#include "common/strlist.h"

/* What a worker and its keeper start with. The supervisor has the other end of each. */
enum launch_fd {
	LAUNCH_CHANNEL,
	LAUNCH_LINK,
	LAUNCH_STDOUT,
	LAUNCH_STDERR,
	LAUNCH_FDS
};

enum isolation {
	ISOLATION_NONE,
	ISOLATION_LANDLOCK,
	ISOLATION_NAMESPACES,
	ISOLATIONS
};

/* The folders in a session's folder. The builder makes them, so the supervisor never waits. */
#define FOLDER_WORKSPACE "workspace"
#define FOLDER_HOME "home"
#define FOLDER_TMP "tmp"
#define FOLDER_DOCUMENTS "documents" /* written by library-tree, if it is not mounted */

/* The user of cells, under namespaces. */
#define SANDBOX_USER "cellar"
#define SANDBOX_HOME "/home/" SANDBOX_USER

/* Under namespaces, a bind mount of the keeper, which outlasts the deletion of its file. */
#define SANDBOX_KEEPER "/.cellar/keeper"

/* With a launch's `certificates`: as they are, and as Java reads them. */
#define CERTIFICATES_NAME "ca-certificates.crt"
#define SANDBOX_CERTIFICATES "/.cellar/" CERTIFICATES_NAME
#define SANDBOX_JAVA_CERTIFICATES "/.cellar/cacerts"

/* Which of an isolated fork's folders are overlays. */
enum overlay {
	OVERLAY_WORKSPACE = 1,
	OVERLAY_HOME = 2,
};

struct launch {
	char *folder;    /* the session's own */
	char *workspace; /* a canonical host directory, or NULL for a managed workspace */
	char *managed;   /* the managed workspace's name, if not FOLDER_WORKSPACE */
	char *cwd;       /* where a kernel starts, as cells see it; NULL for the workspace */
	enum isolation isolation;
	bool network, gpu;
	bool is_isolated; /* the folder is an isolated fork's: `workspace` shows a copy that is
	                     there */
	unsigned overlays;
	bool has_documents; /* see documents.h */
	uint64_t tmp_bytes;
	uint64_t max_tasks; /* processes and threads together */
	uint64_t memory_mb; /* until a keeper takes over; 0 is no limit */

	struct strlist hosts; /* the rules of the sandbox's proxy (hosts.h); none for no proxy */
	char *certificates;   /* in PEM, for cells to trust if the proxy reads TLS; or NULL */
};

const char *isolation_name(enum isolation isolation);

/* Makes a copy of a launch an isolated fork's, which has no overlays yet. */
void launch_isolate(struct launch *launch);

/* The host workspace, unless cells have only a copy of it; or NULL. */
const char *launch_host_workspace(const struct launch *launch);

/* Copies all but `folder` and `managed`. */
void launch_copy(struct launch *copy, const struct launch *launch);
void launch_free(struct launch *launch);

/*
 * "/tmp" or "/dev/shm" if that private folder is the workspace's parent, or else NULL. FOLDER_TMP
 * is then a folder in /tmp, to tell temporary files from files put beside the workspace.
 */
const char *launch_private_parent(const struct launch *launch);

/* Where one of the FOLDER_ names is on the host, and where cells see it. For free(3). */
char *launch_host_path(const struct launch *launch, const char *name);
char *launch_path(const struct launch *launch, const char *name);
