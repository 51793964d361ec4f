/*
 * A spawned process: a worker that runs any program, and has no channel. Under namespaces it joins
 * its kernel's sandbox, and keeps that alive. Otherwise it gets a sandbox with the same rules.
 *
 * Its events are `ready`, `output` and `ended`. If it exits by itself, whatever it has left running
 * survives, until worker_kill(). An unexplained end before `ready` is worth another try.
 */
#pragma once

#include "protocol/setup.h"
#include "supervisor/kernel/worker.h"

struct spawned_options {
	struct setup program; /* only `argv`, `env` and `process` count */
	const struct launch *launch;
	const char *cwd; /* as the process sees it */
	struct plan *plan;
	struct worker *kernel; /* which is ready */
	struct worker_limits *limits;
};

struct worker *spawned_start(const struct spawned_options *options,
                             const struct worker_events *events, void *owner);

/* These are for a process that is ready. The pid is the one that its sandbox sees. */
pid_t spawned_pid(const struct worker *process);

/* Gives the caller the process's terminal or its input's pipe, which does not block; or -1. */
int spawned_take_input(struct worker *process);

/* False, with errno, if the keeper cannot be told. */
bool spawned_signal(struct worker *process, int signal);

/* While its output is held, a process that writes comes to wait. */
void spawned_hold_output(struct worker *process, bool is_held);

/* Any of the session's processes whose sandbox a new kernel can join, or NULL. */
const struct worker *spawned_find_joinable(const struct worker_limits *limits);
