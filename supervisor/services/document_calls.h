/* A cell's search() and list_documents(): answered by the library, or by the client. */
#pragma once

#include "supervisor/local/run.h"

/* Carries out an WORKER_CALL_DOCUMENTS. The filter is the session's, whatever the worker call says.
 */
void documents_take_worker_call(struct run *run, struct worker_call *worker_call);

/* Writes the members of the host call that stands for such a worker call. */
bool documents_compose_call(const struct json *fields, struct buf *members, struct buf *why);
