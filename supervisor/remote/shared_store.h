/*
 * Keeps the catalog true of what a durable supervisor stores. A name is in it whenever the store
 * may have something under it, so that `open` resumes that and `close` deletes it. Each function
 * does nothing for a remote supervisor with a store of its own.
 */
#pragma once

#include "supervisor/remote/remote.h"

/* `response` is NULL if the durable supervisor was lost first. */
void shared_store_note_answer(const struct relay *relay, const struct request *request,
                              const struct json *response);

/* The session has ended here, and the durable supervisor goes on or is lost. */
void shared_store_note_end(const struct relay *relay);
