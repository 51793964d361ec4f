/*
 * The audit log of a home, as docs/audit.md has it. Any number of processes may use it at once, and
 * be killed at any point. Failure is a code, with the cause in `why`. A break in the chain is
 * storage_failed, and its message starts with FILE:LINE.
 */
#pragma once

#include <time.h>

#include "protocol/audit.h"
#include "protocol/errors.h"
#include "protocol/json.h"

#define AUDIT_VERSION 1
#define AUDIT_MAX_RECORD_BYTES MIB

struct audit {
	const char *home; /* absolute */
	int (*clock)(clockid_t, struct timespec *);
};

/*
 * Takes a record or an array of them, and returns once all are on disk. Fails if the end of the log
 * has been changed.
 */
enum error_code audit_append(const struct audit *audit, const struct json *records,
                             struct buf *why);

enum check_mode {
	CHECK_ONLY,    /* writes nothing */
	CHECK_RECOVER, /* sets a torn last line aside, unless there is a break or no room */
	CHECK_ACCEPT,  /* records a break and recovers; writes nothing if there is none */
};

struct findings {
	int64_t records;
	char *recovered; /* what became of a torn last line, or NULL. For free(3). */
	bool accepted;
};

enum error_code audit_check(const struct audit *audit, enum check_mode mode,
                            struct findings *findings, struct buf *why);
