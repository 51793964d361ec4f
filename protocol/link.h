/*
 * The link between the supervisor and a keeper: one struct link_message per packet, on a
 * SOCK_SEQPACKET socket. After an upgrade, a running supervisor starts the new keeper program, so
 * the numbers and layouts here can only be added to.
 *
 * The workers in one sandbox are a family: the first worker, the workers that have joined it, and
 * all their copies. The family's first keeper is the ancestor of them all, and no cell has held its
 * link. That keeper outlasts its own worker while the family has other members, and kills them all
 * when its link closes. A copy's keeper is made by a worker, so it is trusted no more than that
 * worker is.
 *
 * When a worker ends, its keeper kills what the worker started. If the keeper was given a cutoff,
 * it spares the processes that are older, and their descendants. It stays as the keeper of these
 * survivors, and sends ENDED again after each KILL, and when the last survivor has exited.
 *
 * A spawned process is a worker too, with no channel. If it exits by itself, its keeper spares all
 * that it has started, by the cutoff LINK_SPARE_ALL.
 */
#pragma once

#include "common/fd.h"
#include "protocol/channel.h"

#define KEEPER_LINK_FD 3

/* A keeper's process name, which tells adopted keepers apart from a worker's children. */
#define KEEPER_NAME "cellar-keeper"

#define LINK_MAX_PEERS 256

enum link_type {
	/* To the keeper, which answers INTERRUPT and CHECK with ACKNOWLEDGE. */
	LINK_INTERRUPT = 1,
	LINK_WATCH,   /* the worker has been busy: check the limits, if a check is due */
	LINK_CHECK,   /* check the limits now */
	LINK_MEMBERS, /* only updates `members` */
	LINK_KILL,    /* with a cutoff, which may be zero */

	/* From the keeper. */
	LINK_STARTED,
	LINK_FAILED, /* the worker could not be made; no message follows */
	LINK_ACKNOWLEDGE,
	LINK_ENDED, /* the worker is dead, and so is all that it started but the survivors */

	/*
	 * From one keeper. The supervisor passes this to the named keeper, which kills its worker.
	 */
	LINK_OOM_KILL,

	LINK_CUTOFF, /* to the keeper: the cutoff to use if the worker dies without a KILL */
	LINK_LIMITS, /* to the keeper: only updates the limits */
	LINK_EVICT, /* from the keeper: the session is over its memory; end the evictable workers */

	/* Before a first keeper's STARTED: the host workspace, with an O_PATH descriptor of it. */
	LINK_WORKSPACE,

	/* Before that STARTED too: the descriptors that a template needs. See setup.h. */
	LINK_SANDBOX,

	/* To a first keeper under namespaces, with the BUILD_FDS: start another worker. */
	LINK_JOIN,
	/* To the builder of an isolated fork, with the PARENT_FOLDERS: the fork is wanted now. */
	LINK_FORK,
	/* After STARTED: a process's pid, with its terminal or its input's pipe if it has one. */
	LINK_SPAWNED,
	LINK_SIGNAL, /* to a process's keeper */
	/* Before a first keeper's STARTED, perhaps several times: listeners for its proxy. */
	LINK_LISTENERS,
	/* To a first keeper, with a socket: send the network namespace there. See forward.h. */
	LINK_NETWORK,
};

/* A point in time, given as the start of a keeper. No process is older than the zero cutoff. */
struct link_cutoff {
	int32_t pid;         /* in the family's PID namespace */
	uint64_t start_time; /* as in struct process */
};

#define LINK_SPARE_ALL ((struct link_cutoff){1, UINT64_MAX})

struct link_interrupt {
	uint32_t job;
	uint32_t spared_count;
	int32_t spared[CHANNEL_MAX_SPARED]; /* the worker's children from earlier cells */
};

/*
 * With WATCH, CHECK and LIMITS. A limit of 0 is none. The peers are the session's other keepers, in
 * this order: those with only survivors or with a spawned process, those whose worker runs code,
 * the idle, and the evictable.
 */
struct link_limits {
	uint64_t memory_kb;
	uint32_t processes;
	uint32_t is_background_run;
	uint32_t peer_count;
	uint32_t running_count; /* the first two groups together */
	int32_t peers[LINK_MAX_PEERS];
	uint32_t survivor_keeper_count;
	uint32_t evictable_count; /* these are ended before any other worker is killed */
};

/* The session is over its memory, and this peer's processes have grown more than the sender's. */
struct link_oom_kill {
	int32_t keeper;
	uint64_t resident_kb; /* 0 if the session is over its number of processes instead */
};

struct link_workspace {
	uint64_t device, inode;
};

struct link_listeners {
	uint32_t count;
	uint32_t kinds[FD_MAX_PASSED]; /* each an enum proxy_listener_kind */
};

struct link_failure {
	uint32_t code; /* an enum error_code */
	char message[2 * KIB];
};

enum breach {
	BREACH_NONE,
	BREACH_MEMORY,
	BREACH_PROCESSES
};

struct link_end {
	int32_t wait_status;
	uint32_t breach; /* why the keeper killed the worker */
	double total_cpu_s;
	uint64_t peak_rss_kb;
	struct link_cutoff spared; /* zero unless there are survivors */
	uint32_t survivors_breach; /* why the keeper killed the survivors, in a later ENDED */
};

struct link_message {
	uint32_t type;
	uint32_t members; /* to a keeper: the workers in its family, including those being made */
	union {
		struct link_interrupt interrupt;
		struct link_limits limits;
		struct link_cutoff cutoff; /* with STARTED, the keeper's own start */
		struct link_oom_kill oom_kill;
		struct link_workspace workspace;
		struct link_listeners listeners;
		struct link_failure failure;
		struct link_end end;
		int32_t pid, signal;
	};
};

/*
 * Neither blocks. link_receive() returns 1 for a message, 0 for none yet, and -1 at the end. If
 * `parcel` is not NULL, it gets the message's descriptors, and the link must be non-blocking.
 */
bool link_send(int link, const struct link_message *message);
bool link_send_parcel(int link, const struct link_message *message, const struct fd_parcel *parcel);

/* The same, but waits while the user has too many descriptors in flight. */
bool link_pass_parcel(int link, const struct link_message *message, const struct fd_parcel *parcel);
int link_receive(int link, struct link_message *message, struct fd_parcel *parcel);

/* Sends FAILED. If that fails too, logs the text. */
void link_report_failure(int link, uint32_t code, const char *text);

bool link_cutoff_is_before(struct link_cutoff a, struct link_cutoff b);

/* The limit on processes and threads together that goes with a limit on processes. */
uint64_t link_max_tasks(uint64_t processes);
