/* Deletes what is stored under a name. */
#pragma once

#include "supervisor/net/request.h"

/* `failure` is NULL after a success. */
typedef void deletion_callback(void *context, enum error_code code, const char *failure);

/*
 * Returns false, and calls nothing, if the name has nothing stored. `done` may be NULL. Unless a
 * client would ask again, a failure is retried for a while.
 */
bool deletion_start(const char *name, bool will_client_retry, deletion_callback *done,
                    void *context);

/* Deletes what is stored under the session name of a request, and then answers the request. */
void deletion_answer(struct request *request);

/* Registers the one module that keeps more than checkpoints under a name. */
void deletion_register(void (*forget)(const char *name));
