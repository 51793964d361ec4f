/*
 * How the supervisor has sandboxes built and kernels started. docs/architecture.md has the reasons.
 *
 * `sandbox template` starts with the STARTER_FDS. It leaves a builder running, confines itself as
 * its setup says, and executes the interpreter, which is then a template. A kernel takes two steps:
 *
 * 1. The supervisor sends the builder a byte with the BUILD_FDS. A child of the builder makes the
 *    session's folders and its sandbox, and answers on the link with LINK_SANDBOX.
 * 2. The supervisor sends the template an order: an encoded setup, the LAUNCH_FDS, and the
 *    descriptors that came with LINK_SANDBOX. The first of those takes the place of LAUNCH_LINK.
 *    The template forks the worker into the sandbox, and confirms with one byte.
 *
 * A direct start has no lasting template. `sandbox kernel` with the BUILD_FDS, or a LINK_JOIN,
 * executes the interpreter inside the session's sandbox, and gives it a single order. A spawned
 * process is started in the same two ways, and gets no order.
 *
 * An isolated fork takes the same two steps. `sandbox forks` is its builder, with a socket as
 * descriptor 3, and its parent's kernel stands for the template: the order is a JOB_COPY. The
 * sandbox may be built ahead, so LINK_SANDBOX comes only after a LINK_FORK.
 *
 * A template first reads one byte, SETUP_VERSION. When warm, it sends the paths from which it has
 * loaded code. It exits at the end of its control socket, and the builder at the end of its own.
 */
#pragma once

#include "protocol/launch.h"
#include "protocol/view.h"

/* The first release sent an enum isolation here. */
#define SETUP_VERSION 18

#define ORDER_MAX_BYTES (128 * KIB) /* also of a template's paths */
#define SETUP_MAX_BYTES (64 * MIB)

/* The process names of the builder, and of the template's parent. */
#define BUILDER_NAME "cellar-builder"
#define STARTER_NAME "cellar-starter"

enum template_fd {
	TEMPLATE_CONTROL_FD = 3, /* SOCK_SEQPACKET */
	TEMPLATE_KEEPER_FD,      /* the keeper program, for fexecve(3) */
	TEMPLATE_FDS
};

enum starter_fd {
	STARTER_CONTROL_FD = TEMPLATE_CONTROL_FD,
	STARTER_BUILDER_FD, /* SOCK_SEQPACKET */
	STARTER_SETUP_FD,   /* a file */
	STARTER_FDS
};

/* In a parcel, in this order. `sandbox kernel` has them from descriptor 3 on. */
enum build_fd {
	BUILD_LINK,
	BUILD_SETUP, /* a file */
	BUILD_STDERR,
	BUILD_MORE /* then, in a direct start, the channel and stdout; then any documents' socket */
};

/* What ends a LINK_JOIN's parcel, for a fork that has its own workspace in nested namespaces. */
enum nested_fd {
	NESTED_USER_NAMESPACE,
	NESTED_MOUNT_NAMESPACE,
	NESTED_FDS
};

/*
 * What ends the parcel for an isolated fork: a detached mount for each of the launch's overlays,
 * and then these, of the parent's sandbox.
 */
enum parent_fd {
	PARENT_USER_NAMESPACE,
	PARENT_PID_NAMESPACE,
	PARENT_FDS
};

/* With LINK_FORK. The fork gets copies of these. */
enum parent_folder {
	PARENT_TMP,
	PARENT_SHM,
	PARENT_FOLDERS
};

/* What follows the LAUNCH_FDS in an order, under namespaces. Under Landlock, a ruleset does. */
enum namespace_fd {
	NAMESPACE_PID = LAUNCH_FDS,
	NAMESPACE_MOUNT,
	NAMESPACE_IPC,
	NAMESPACE_NETWORK,  /* unless the session has the host's */
	NAMESPACE_LAST_PID, /* for an isolated fork: the sysctl ns_last_pid, or else /dev/null */
};

/* How a spawned process is connected. */
struct process_setup {
	bool has_input;      /* a pipe, in place of /dev/null */
	uint16_t rows, cols; /* of its terminal, in place of all pipes; or 0 */
};

/* A message. Each receiver gets only the parts that it needs. */
struct setup {
	struct launch launch;
	struct view view;
	struct buf filter; /* a seccomp program */
	uint64_t key;      /* for an order: lets setns(2) pass that filter */
	bool is_direct;
	bool is_fork;    /* for `sandbox forks` */
	bool is_process; /* a direct start of any program, and not of a kernel */
	struct process_setup process;
	struct strlist argv, env; /* of the interpreter, or of that program */
	struct strlist files;     /* for a new home: a relative path and the contents, in turn */
};

void setup_encode(const struct setup *setup, struct buf *out);

/* Call setup_free() afterwards, even on failure. */
bool setup_decode(const char *message, size_t len, struct setup *setup);

/* Reads a file to its end, and closes it. */
bool setup_read(int fd, struct setup *setup);

void setup_free(struct setup *setup);
