/*
 * The channel between the supervisor and a worker: records on a stream socket, each a header and
 * its payload, in the machine's byte order. Both ends come from one build.
 *
 * The supervisor sends one job at a time. The worker appends to the fields of its answer, in
 * pieces small enough that the supervisor can cap them as they pass, and ends with DONE.
 * A cell can write here too, so the supervisor trusts nothing that it reads.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "common/buf.h"

/*
 * The limit for the worker's records. The supervisor's records can be as large as a request. Linux
 * does not split a write of twice this size, so another thread's RECORD_WORKER_CALL cannot land
 * inside a record.
 */
#define CHANNEL_MAX_PAYLOAD (16 * KIB)

#define CHANNEL_MAX_SPARED 512

enum record_tag {
	/* To the worker. A job is a struct job_header, the cwd, the context, then the text. */
	JOB_ENVIRONMENT = 1, /* NAME=VALUE to set or NAME to unset, each with a NUL. No DONE. */
	JOB_EXECUTE,
	JOB_INSPECT,
	JOB_COMPLETE,
	JOB_DESCRIBE,
	JOB_IS_COMPLETE,
	JOB_FINISH,        /* run the exit handlers, and exit */
	JOB_COPY,          /* a struct copy_order, with the LAUNCH_FDS and perhaps more. No DONE. */
	RECORD_INPUT_LINE, /* a struct input_header, then the line */
	JOB_RELEASE,       /* to a parked copy: stop holding the descriptors of its source */
	JOB_COMM,          /* a `comm` request, as JSON */

	/* From the worker. */
	RECORD_READY = 64, /* perhaps with a struct ready_report */
	RECORD_RESULT,
	RECORD_RESULT_DATA,     /* a JSON object */
	RECORD_RESULT_METADATA, /* the same, whole in one record */
	RECORD_ERROR_NAME,
	RECORD_ERROR_MESSAGE,
	RECORD_TRACEBACK,
	RECORD_ANSWER,        /* a JSON object: the fields of a query's response */
	RECORD_GUARD,         /* its kind, a NUL, and its message */
	RECORD_INPUT_REQUEST, /* a struct input_header, then the prompt */
	RECORD_WORKER_CALL,   /* with a socket: see worker_call.h */
	RECORD_COLD_CACHE,    /* asks for the user's caches to be warmed */
	RECORD_IDLING,        /* a bool: whether users' code runs between jobs, and delays them */
	RECORD_AWAITING_PIPE, /* a bool: whether a cell with JOB_PIPED waits for its input */
	RECORD_DONE,          /* a struct job_report, then the pids that an interrupt must spare */
};

struct record_header {
	uint32_t tag;
	uint32_t len;
};

enum job_flag {
	JOB_SILENT = 1,
	JOB_STDIN = 2,
	JOB_PARK = 4,    /* the copy runs no code, and only makes further copies */
	JOB_RESEED = 8,  /* the copy reseeds its random number generators */
	JOB_SHARED = 16, /* with FINISH: only flush, since temporary files may be shared */

	/* With PARK: keep the source's locks, listeners and pipes open if the source dies. */
	JOB_HOLD = 32,
	/* The session's last kernel is dead, and the copy takes the descriptors from JOB_HOLD. */
	JOB_TAKE_OVER = 64,
	/* The copy runs beside its source's session, as a fork or a background run does. */
	JOB_BESIDE = 128,
	/* With PARK: the copy is an undo step, and its report includes the memory sizes. */
	JOB_MEASURE = 256,

	JOB_STREAMED = 512,  /* a client sees the order of stdout and stderr */
	JOB_NOTEBOOK = 1024, /* the request's `notebook` */
	JOB_COUNTED = 2048,  /* `cursor` is the request's `count` */
	JOB_DETAILED = 4096, /* the request's `detail` */

	/* The copy is a precopy, for a cell that has not come yet. The kernel may decline. */
	JOB_AHEAD = 8192,
	/* If the last job's precopy is as good as a new copy, report ERROR_EXISTS and make none. */
	JOB_REUSE = 16384,
	/* With BESIDE: the copy moves to the sandbox whose namespaces follow the LAUNCH_FDS. */
	JOB_ISOLATE = 32768,
	JOB_OVERLAY = 65536, /* with ISOLATE: that sandbox has an overlay */
	JOB_PIPED = 131072,  /* the cell comes with a descriptor, to be its standard input */
};

struct copy_order {
	uint64_t key; /* with a mount or a sandbox: see supervisor/sandbox/filter.h */
	char keeper[PATH_MAX];
	char old_workspace[PATH_MAX], new_workspace[PATH_MAX]; /* empty if the copy shares it */
};

struct ready_report {
	uint32_t has_ipython;   /* from a new kernel; the rest is from a parked copy */
	uint32_t is_holding;    /* the copy obeys JOB_HOLD, until JOB_RELEASE or its end */
	uint32_t has_no_files;  /* so a successor may start while the old kernel is dying */
	uint32_t suits_precopy; /* the source would not have declined JOB_AHEAD */
	uint64_t anonymous_kb;
	uint64_t released_kb; /* of the previous step's memory, how much was rewritten or freed */
};

struct job_header {
	uint32_t number; /* an interrupt carries this, so that a late interrupt can be dropped */
	uint32_t flags;
	uint32_t cursor;
	uint32_t cwd_len;
	uint32_t context_len; /* of a JSON object with a cell's `parent` and `metadata` */
};

struct input_header {
	uint32_t serial; /* echoed, since an interrupted request may still get its line */
	uint16_t password;
	uint16_t end_of_file; /* in a request: it only withdraws the one before */
};

enum job_outcome {
	OUTCOME_OK,
	OUTCOME_RAISED,
	OUTCOME_EXITED,
	OUTCOME_REFUSED,
	OUTCOME_FAILED, /* the cell's last command gave a status other than 0 */
	OUTCOME_SHOWN,  /* raised, and the traceback has gone out as a frame */
	OUTCOMES
};

struct job_report {
	uint32_t number;
	uint32_t outcome;
	int32_t exit_code;
	uint32_t lineno; /* 0 for none */
	double cpu_s;
	double total_cpu_s; /* since the worker began */
	uint64_t peak_rss_kb;
};

struct record {
	uint32_t tag;
	const char *payload;
	size_t len;
};

enum record_status {
	RECORD_WHOLE,
	RECORD_PARTIAL,
	RECORD_OVERSIZED
};

/* Peeks at the first record in `in`, which takes sizeof(struct record_header) + len if whole. */
enum record_status record_peek(const struct buf *in, size_t max_payload, struct record *record);

/* Moves `size` bytes off the front of a payload. False if it has fewer. */
bool record_take(struct record *record, void *out, size_t size);

/* Appends a header. The caller appends `len` bytes of payload. */
void record_begin(struct buf *out, enum record_tag tag, size_t len);
