/*
 * How the supervisor asks a template for a worker. A template starts with the descriptors below,
 * sends the paths that it needs when it is warm, and exits at the end of its control socket. The
 * first message on that socket is one byte, the isolation of the template's sessions. Each later
 * message is an encoded launch and policy with the LAUNCH_FDS descriptors. The template confirms
 * each fork with one byte, and the answer comes on the new link.
 */
#pragma once

#include <stdint.h>

#include "common/strlist.h"

enum template_fd {
	TEMPLATE_CONTROL_FD = 3, /* SOCK_SEQPACKET */
	TEMPLATE_KEEPER_FD,      /* the keeper program, for fexecve(3) */
	TEMPLATE_MOUNT_FD,       /* /dev/null, which keeps the number for program_protect() */
	TEMPLATE_FDS
};

enum launch_fd {
	LAUNCH_CHANNEL,
	LAUNCH_LINK,
	LAUNCH_STDOUT,
	LAUNCH_STDERR,
	LAUNCH_FDS
};

#define LAUNCH_MAX_BYTES (128 * KIB)

enum isolation {
	ISOLATION_NONE,
	ISOLATION_LANDLOCK,
	ISOLATION_NAMESPACES,
	ISOLATIONS
};

/* The folders in a session's folder. The worker makes them, so the supervisor never waits. */
#define FOLDER_WORKSPACE "workspace"
#define FOLDER_HOME "home"
#define FOLDER_TMP "tmp"
#define FOLDER_DOCUMENTS "documents" /* written by library-tree, if it is not mounted */

/* The user name of cells, under namespaces. */
#define SANDBOX_USER "cellar"

/* Under namespaces, a bind mount of the keeper, which outlasts the deletion of its file. */
#define SANDBOX_KEEPER "/.cellar/keeper"

/* What one session is given. */
struct launch {
	char *folder;           /* the session's own */
	char *workspace;        /* a canonical host directory, or NULL for a managed workspace */
	char *managed;          /* the managed workspace's name, if not FOLDER_WORKSPACE */
	struct strlist guarded; /* sent as part of the policy's `guarded` */
	enum isolation isolation;
	bool network;
	bool has_documents;   /* the launch then has one more descriptor: see documents.h */
	bool sends_workspace; /* set by launch_decode(): the supervisor expects LINK_WORKSPACE */
	uint64_t tmp_bytes;
	uint64_t max_tasks; /* processes and threads together */
};

/* What applies to every session. The paths are absolute, and need not exist. */
struct policy {
	struct strlist shown;   /* read-only, even inside a workspace */
	struct strlist guarded; /* the same, but only where a workspace would show them anyway */
	struct strlist hidden;
	bool hide_secrets;
	const char *keeper; /* to be shown at SANDBOX_KEEPER; the template's own, and not sent */
	struct buf filter;  /* a seccomp program */
};

const char *isolation_name(enum isolation isolation);

void launch_encode(const struct launch *launch, const struct policy *policy, struct buf *out);
bool launch_decode(const char *message, size_t len, struct launch *launch, struct policy *policy);
void launch_free(struct launch *launch);
void policy_free(struct policy *policy);

/*
 * "/tmp" or "/dev/shm" if that private folder is the workspace's parent, or else NULL. FOLDER_TMP
 * is then a folder in /tmp, to tell temporary files from files put beside the workspace.
 */
const char *launch_private_parent(const struct launch *launch);

/* Where one of the FOLDER_ names is on the host, and where cells see it. For free(3). */
char *launch_host_path(const struct launch *launch, const char *name);
char *launch_path(const struct launch *launch, const char *name);
