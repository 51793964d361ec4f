/* The asking end of protocol/worker_call.h. Any thread, and any child of the worker, may use it. */
#pragma once

#include "common/buf.h"
#include "protocol/worker_call.h"

/* Returns the socket on which the answer will come, for the caller to close; or -1 with errno. */
int worker_call_send(enum worker_call_kind kind, const char *json, size_t len);

/* Appends the answer, outcome and all. False if a signal came first: then call it again, or not. */
bool worker_call_await(int socket, struct buf *answer);
