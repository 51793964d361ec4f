/* The ways in which a session ends. lifecycle.h has those that any module may use. */
#pragma once

#include "supervisor/local/lifecycle.h"

#define CLOSED_MESSAGE "the session was closed"

/* As lifecycle_close(), and deletes what it has stored. */
void closing_discard(struct session *session, enum error_code verdict, struct request *request);

/* Its owner has gone. A `close` with `keep` that is under way is still carried out. */
void closing_abandon(struct session *session);
void closing_expire(struct session *session);

/* Has those who waited on a closing session go on, whether it has closed or not. */
void closing_release_latecomers(struct session *session);
