/*
 * Keeps the catalog in step with what a durable supervisor stores. A name is in the catalog
 * whenever the store may have something under the name, so that `open` resumes the session and
 * `close` deletes its checkpoints.
 */
#pragma once

#include "supervisor/remote/remote.h"

/*
 * Calls the request's `note_stored` if the request has changed our store, or may have. `response`
 * is NULL if no answer came.
 */
void shared_store_note_answer(struct remote_session *remote, struct request *request,
                              const struct json *response);

/* A `note_stored` for a request that takes a checkpoint. */
remote_response_handler shared_store_note_checkpoint;

/* The session has ended locally, and the durable supervisor goes on or is lost. */
void shared_store_note_end(const struct remote_session *remote);
