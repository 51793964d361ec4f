/*
 * Requests to the store (docs/store.md). Those about one session are carried out one at a time, in
 * order, and those about different sessions side by side.
 */
#pragma once

#include "protocol/json_write.h"
#include "supervisor/base/helper_call.h"

/* Whether anything has ever been stored in this home. */
bool store_exists(void);

/* Begins a request, to which the caller adds its other fields. `session` may be NULL. */
void store_begin(struct buf *request, const char *op, const char *session);

/* Whether a call about that session waits or runs. A call is over when its callback starts. */
bool store_is_busy_with(const char *session);

/* Takes over the request. `done` may be NULL, and then a failure is logged. */
void store_call(const char *session, struct buf *request, reply_callback *done, void *context);

/* The same for a folder that is in a mount namespace, which must last until `done`; or -1. */
void store_call_in(int mounts, const char *session, struct buf *request, reply_callback *done,
                   void *context);
