/*
 * What a session remembers of each connection that has opened it: the epoch that the connection
 * saw, and whether the connection keeps the session from expiring.
 */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/session/session.h"

#define STALE_MESSAGE "another client has taken the session over; open it again to join it"

/* Records that the connection has opened the session, at the present epoch. */
void attachments_note(struct session *session, struct connection *connection);

/* The connection has sent another `open`, so its later requests are not fenced off. */
void attachments_expect_open(struct session *session, const struct connection *connection);

/* Keeps the session from expiring while the connection lasts. */
void attachments_keep_alive(struct session *session, struct connection *connection);
bool attachments_have_keepalive(const struct session *session);

/* The older of the request's epoch and its connection's epoch; 0 if there is neither. */
int64_t attachments_claimed_epoch(const struct session *session, const struct request *request);

/* Whether a takeover has fenced the request off. */
bool attachments_is_stale(const struct session *session, const struct request *request);

void attachments_forget(struct session *session);
