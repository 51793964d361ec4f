/*
 * The link between the supervisor and a keeper: one struct link_message to a packet, on a
 * SOCK_SEQPACKET socket.
 *
 * A worker that a template forked, and all the copies made from it, are a family. Its first keeper
 * is the ancestor of them all, and no cell has held its link. It outlasts its own worker while the
 * family has other members, and at the end of its link it kills everything. A copy's keeper is made
 * by a worker, so it is trusted no more than that worker is.
 *
 * A keeper that has been given a mark spares the processes that are older, and their descendants,
 * when its worker ends. It stays as the keeper of these survivors, and sends ENDED again after each
 * KILL, and when the last of them has gone.
 */
#pragma once

#include "protocol/channel.h"

#define KEEPER_LINK_FD 3

/* By this a keeper tells the copies' keepers, which it adopts, from what its own worker started. */
#define KEEPER_NAME "cellar-keeper"

#define LINK_MAX_COMPANIONS 256

enum link_type {
	/* To the keeper. It answers INTERRUPT and CHECK with ACKNOWLEDGE. */
	LINK_INTERRUPT = 1,
	LINK_WATCH, /* look at the limits now, since the worker has been busy */
	LINK_CHECK,
	LINK_MEMBERS, /* only to say how many there are */
	LINK_KILL,    /* with a mark, or none */

	/* From it. FAILED and ENDED are last words. */
	LINK_STARTED,
	LINK_FAILED,
	LINK_ACKNOWLEDGE,
	LINK_ENDED, /* the worker is dead, and so is all that it started but the survivors */

	/* From one keeper, and passed on to the one that it names, which then kills its worker. */
	LINK_BLAME,

	LINK_SPARE,  /* to the keeper: the mark, or none, for a death that it was not asked for */
	LINK_LIMITS, /* to the keeper: as WATCH, but it need not look now */
	LINK_EVICT,  /* from it: the session is over its memory, so end the evictable workers */
};

/* A moment, given as the start of a keeper. All zeros is none, and no process is older. */
struct link_mark {
	int32_t pid;         /* as its family sees it */
	uint64_t start_time; /* as in struct process */
};

struct link_interrupt {
	uint32_t job;
	uint32_t spared_count;
	int32_t spared[CHANNEL_MAX_SPARED]; /* the worker's children from earlier cells */
};

/* With WATCH, CHECK and LIMITS. A limit of 0 is none. */
struct link_limits {
	uint64_t memory_kb;
	uint32_t processes;
	uint32_t is_background_run;
	uint32_t companion_count;
	uint32_t rival_count;                    /* the first so many companions are running code */
	int32_t companions[LINK_MAX_COMPANIONS]; /* the keepers of the session's other workers */
	uint32_t survivor_count;  /* the first so many rivals have survivors, and no worker */
	uint32_t evictable_count; /* the last so many companions go before anyone is killed */
};

/* The session is over its memory, and this rival has grown more than the sender's worker. */
struct link_blame {
	int32_t keeper;
	uint64_t resident_kb;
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
	uint32_t breach; /* for which the keeper killed it */
	double total_cpu_s;
	uint64_t peak_rss_kb;
	struct link_mark spared;   /* none unless there are survivors */
	uint32_t survivors_breach; /* for which it has killed them since an earlier ENDED */
};

struct link_message {
	uint32_t type;
	uint32_t members; /* to a keeper: the workers in its family, counting those on order */
	union {
		struct link_interrupt interrupt;
		struct link_limits limits;
		struct link_mark mark; /* with STARTED, the keeper's own */
		struct link_blame blame;
		struct link_failure failure;
		struct link_end end;
	};
};

/* Neither waits. link_receive() gives 1 for a message, 0 for none yet, and -1 at the end. */
bool link_send(int link, const struct link_message *message);
int link_receive(int link, struct link_message *message);

/* Sends FAILED. If even that fails, the text is logged. */
void link_report_failure(int link, uint32_t code, const char *text);

bool link_mark_is_before(struct link_mark a, struct link_mark b);

/* How many processes and threads together go with a limit on processes. */
uint64_t link_max_tasks(uint64_t processes);
