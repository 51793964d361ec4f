/* The order in which the requests of the shell channel are served. */
#pragma once

#include "client/jupyter/kernel.h"

/* Waits for the next request, for request_free(). NULL once the kernel is leaving. */
struct request *queue_next(struct kernel *kernel);

/* Before a cell's failure is told: marks the requests that were sent without knowing of it. */
void queue_mark_after_failure(struct kernel *kernel);

void queue_free(struct kernel *kernel);
