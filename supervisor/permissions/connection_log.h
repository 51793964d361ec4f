/*
 * Writes the decisions on a sandbox's connections to the audit log, at a bounded rate. Within a
 * minute, a record that equals an earlier one is only counted, and so are refusals past the limit.
 * Each count is written when that minute ends.
 */
#pragma once

#include "supervisor/base/helper_call.h"

/* Different records of one sandbox in a minute. */
#define MAX_LOGGED_REFUSALS 100
#define MAX_LOGGED_PERMISSIONS 1000

struct connection_record {
	const char *sandbox, *session, *target;
	enum error_code code;
	const char *reason; /* for a refusal by the proxy itself; or NULL */
	const char *grant;  /* or NULL */
	int64_t approval;   /* or 0 */
};

/* Whether another host may be allowed now. */
bool connection_log_has_room(const char *sandbox);

/*
 * Returns whether the record is being written, and then calls `done`, unless that is NULL, from
 * the loop. Otherwise the record has been counted.
 */
bool connection_log_add(const struct connection_record *record, reply_callback *done,
                        void *context);

/* Counts refusals in the record's sandbox and session, under the target "*". */
void connection_log_count(const struct connection_record *record, int64_t count);

/* Writes the counts of a session that has ended; or with NULL all, for a shutdown. */
void connection_log_flush(const char *session);
