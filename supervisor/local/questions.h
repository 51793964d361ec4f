/* What a running cell asks of the supervisor: input, and worker calls. */
#pragma once

#include "supervisor/local/run.h"

/* False if the record is malformed. */
bool questions_ask_input(struct run *run, struct record *record);

/* A service registers a handler for each kind of worker call that it answers. */
typedef void worker_call_handler(struct run *run, struct worker_call *worker_call);
void questions_register(enum worker_call_kind kind, worker_call_handler *handle);

void questions_take_worker_call(struct run *run, struct worker_call *worker_call);

/* Withdraws the open questions of a run that has ended. */
void questions_withdraw(struct run *run);
