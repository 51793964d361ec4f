/* What a session remembers of each connection that has opened it, for as long as both last. */
#pragma once

#include "supervisor/session/session.h"

/* The connection has opened it, at its present epoch. */
void attachments_note(struct session *session, struct connection *connection);

/* It has sent another `open`, so what it sends after that is not fenced off. */
void attachments_expect_open(struct session *session, const struct connection *connection);

/* Keeps it from expiring for that connection's sake. */
void attachments_hold(struct session *session, struct connection *connection);
bool attachments_are_holding(const struct session *session);

/* The older of the request's own epoch and its connection's; 0 if it has neither. */
int64_t attachments_claimed_epoch(const struct session *session, const struct request *request);

/* Whether a takeover has fenced the request off. */
bool attachments_is_stale(const struct session *session, const struct request *request);
#define STALE_MESSAGE "another client has taken the session over; open it again to join it"

void attachments_forget(struct session *session);
