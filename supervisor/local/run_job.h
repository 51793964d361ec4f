/* Turns the request of a cell, a query or a comm message into its worker's job. */
#pragma once

#include "supervisor/local/run.h"

bool run_job_is_streamed(const struct run *run, const struct request *request);
void run_job_send(struct run *run, const struct request *request, struct worker *worker);
