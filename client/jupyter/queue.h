/* The order in which the requests of the shell channel are served. */
#pragma once

#include "client/jupyter/kernel.h"

/* Waits for the next request, for request_free(). NULL once the kernel is exiting. */
struct request *queue_next(struct kernel *kernel);

/* Call before replying with a cell's failure. Marks the requests sent before that reply. */
void queue_mark_after_failure(struct kernel *kernel);

void queue_free(struct kernel *kernel);

/* For a request that was read while a cell runs: serves a comm's message, and queues the rest. */
void queue_take_ahead(struct kernel *kernel, struct request *request);
bool queue_is_full(const struct kernel *kernel);
