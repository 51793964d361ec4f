/* The worker's end of protocol/worker_call.h. Any thread or child of the worker may use it. */
#pragma once

#include "common/buf.h"
#include "protocol/worker_call.h"

/* Returns the socket on which the answer will come, for the caller to close; or -1 with errno. */
int worker_call_send(enum worker_call_kind kind, const char *json, size_t len);

/*
 * Appends the answer, including its outcome. False if a signal came first; the call may be
 * repeated.
 */
bool worker_call_await(int socket, struct buf *answer);
