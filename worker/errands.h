/* The asking end of protocol/errand.h. Any thread, and any child of the worker, may use it. */
#pragma once

#include "common/buf.h"
#include "protocol/errand.h"

/* Returns the socket on which the answer will come, for the caller to close; or -1 with errno. */
int errand_send(enum errand_kind kind, const char *json, size_t len);

/* Appends the answer, outcome and all. False if a signal came first: then call it again, or not. */
bool errand_await(int socket, struct buf *answer);
