/* The ways in which a local session ends. A `request` may be NULL, except for closing_keep(). */
#pragma once

#include "supervisor/local/session.h"
#include "supervisor/net/request.h"

/* Unanswered requests get `code`. `request` is answered once the processes and files are gone. */
void closing_start(struct local_session *session, enum error_code code, struct request *request);

/* The same, and deletes what the session has stored. */
void closing_discard(struct local_session *session, enum error_code code, struct request *request);

/* Ends the session's work and kernel, and queues `request`, which takes the last checkpoint. */
void closing_keep(struct local_session *session, struct request *request);

/* Closes a session that cannot have its first kernel, and tells its opener why. */
void closing_fail_open(struct local_session *session, enum error_code code, const char *message);

/* Answers the requests that have waited for the session to be gone. */
void closing_answer(struct local_session *session);
