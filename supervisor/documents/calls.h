/* A cell's search() and list_documents(): answered by the library, or by the client. */
#pragma once

#include "supervisor/run/run.h"

/* Carries out an ERRAND_DOCUMENTS. The filter is the session's, whatever the errand says. */
void documents_take_errand(struct run *run, struct errand *errand);

/* Writes the members of the host call that stands for such an errand. */
bool documents_compose_call(const struct json *fields, struct buf *members, struct buf *why);
