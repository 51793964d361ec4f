/* The `open` request. */
#pragma once

#include "supervisor/session/session.h"

/* Finds or makes the session, and puts the request in its queue. */
void open_handle(struct request *request);

/* Answers it, when its turn has come. */
void open_answer(struct session *session, struct request *request);

/*
 * Whether there may be a new session, whose name may be NULL. An empty name is one that has no
 * checkpoints either. If there may not, the second answers the request.
 */
enum error_code open_check_room(const char *name, bool must_be_empty, struct buf *why);
bool open_has_room(struct request *request, const char *name, bool must_be_empty);

/* Registers a session from a durable supervisor's row of `sessions`. NULL if that is not one to
 * adopt. */
struct session *open_adopt(const struct json *row);

/* Writes the fields that describe a session to whoever has opened or forked it. */
void open_put_session(struct buf *out, const struct session *session, const char *origin);
