/*
 * A program that serves listening sockets, and is started only when a client comes. The supervisor
 * keeps the sockets, so the program can end and be started again with no client lost. While it
 * cannot be started, or keeps ending, clients are turned away and never left to wait.
 */
#pragma once

#include "common/clock.h"
#include "supervisor/base/subprocess.h"

struct activation;

struct activation_ops {
	const char *program; /* in lib/cellar */
	/* Calls activation_spawn(), or returns false to have the waiting clients turned away. */
	bool (*start)(struct activation *activation);
	/* The program has ended by itself; may be NULL. */
	void (*ended)(struct activation *activation);
	/* Clients are about to be turned away. `cause` is a sentence about the program. */
	void (*failed)(struct activation *activation, const char *cause);
};

struct activation {
	const struct activation_ops *ops;
	struct subprocess process;
	size_t count; /* of the listeners */

	/* Private. */
	ev_io *listeners;
	ev_timer rest;
	struct allowance starts;
	char *last_end;
};

void activation_init(struct activation *activation, const struct activation_ops *ops);

/* Takes over a non-blocking socket, before the program's first start. */
void activation_add(struct activation *activation, int listener);

/*
 * Starts the program with no variables, `input` as its standard input, and the listeners from
 * descriptor 3 on. `argument` may be NULL. A failure is handled like the program's end.
 */
void activation_spawn(struct activation *activation, const char *argument, int input);

/* Kills the program, if it runs, without a call of `ended`. The next client starts it again. */
void activation_stop(struct activation *activation);

/* The same, and closes the listeners: their ports are free at once. */
void activation_free(struct activation *activation);
