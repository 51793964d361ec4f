/* What a remote supervisor's response does here: to the session, the counts and the catalog. */
#pragma once

#include "supervisor/remote/remote.h"

/* Answers the request. It may end the session, or make a fork of it. */
void outcome_apply(struct relay *relay, struct request *request, const struct json *response);
