/* The responses to cells and to queries. */
#pragma once

#include "supervisor/local/run.h"

/* These end the request. An attached request also gets `state`, and may end before the run. */
void respond_to_run(struct request *request, struct run *run, bool is_attached);
void respond_with_run_id(struct request *request, const struct run *run);

void response_put_state(struct buf *out, const struct run *run);
void response_put_exit_code(struct buf *out, const struct run *run);
void response_put_guards(struct buf *out, const struct answer *answer);
