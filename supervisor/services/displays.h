/*
 * Turns a cell's `display` and `clear_output` worker calls into frames. A display that is over a
 * limit becomes a frame with an `error` in place of its data.
 */
#pragma once

#include "supervisor/local/run.h"

void displays_take_worker_call(struct run *run, struct worker_call *worker_call);
