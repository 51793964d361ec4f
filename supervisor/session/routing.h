/*
 * Takes a request to its session's implementation, in order. While a session prepares a request, or
 * closes, later requests are deferred. Deferred requests go to that session if it survives, and
 * otherwise are routed by name again.
 */
#pragma once

#include "supervisor/base/forked_job.h"
#include "supervisor/net/request.h"
#include "supervisor/session/session.h"

/* Calls the type's own handler, or submits the request to the session that it names. */
void session_route(struct request *request);

/* Refuses a stale epoch, applies the type's check, and passes the request to the session. */
void session_submit(struct session *session, struct request *request);

/* Answers with `no_session`. */
void session_fail_missing(struct request *request);

/* Fails a request that never reached a kernel. A cell's response still has all its fields. */
void session_refuse(const struct session *session, struct request *request, enum error_code code,
                    const char *message);

/* Adds, with empty values, the fields of a cell's response that `present` lacks. */
void session_put_blank_cell_fields(struct buf *out, const struct json *present);

/*
 * Keeps `request` until session_take_prepared(), and defers later requests. An `interrupt` still
 * reaches a busy session. A `close` gets through too if `close_may_overtake`, which suits long
 * waits.
 */
void session_prepare(struct session *session, struct request *request, bool close_may_overtake);

/* Gives the request back, or NULL if the session has ended. Then call session_resume(). */
struct request *session_take_prepared(struct session *session);

/* Submits the deferred requests, unless the session is preparing or closing again. */
void session_resume(struct session *session);

/* For a type's `check` that may block, or take long. */
struct slow_check {
	/* Runs in a forked job. */
	void (*work)(const struct session *session, const struct request *request,
	             struct forked_job_result *result);
	/* Runs in the supervisor. Returns false after answering the request. */
	bool (*apply)(struct session *session, struct request *request,
	              struct forked_job_result *result);
	/* One connection's such checks run one at a time, since each result bears on the next. */
	bool is_in_order;
};
void session_check_in_job(struct session *session, struct request *request,
                          const struct slow_check *check);

/* After session_end(): fails the prepared request with `code`, and reroutes deferred requests. */
void session_answer_waiting(struct session *session, enum error_code code, const char *message);

/* Ends every session, for a shutdown. */
void sessions_shut_down(void);
