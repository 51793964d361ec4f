/* For a remote supervisor that is not trusted to keep its own: cuts the upstream when an answer is
 * overdue. */
#pragma once

#include "supervisor/remote/remote.h"

/* After a request has been forwarded. */
void deadlines_watch(struct relay *relay, const struct request *request);

void deadlines_stop(struct relay *relay);
