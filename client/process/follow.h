/*
 * Joins this process's standard streams to a process in a session, until that ends. Bytes cross
 * exactly, and neither direction waits for the other. If both sides have a terminal, the caller's
 * is raw meanwhile, and its size is passed on.
 */
#pragma once

#include "client/connection.h"

struct process {
	struct connection *connection;
	const char *session, *run;
	bool has_terminal, takes_input;
	bool has_ended; /* before the attach */
	bool is_quiet;  /* its output and guards are left in the response */

	/*
	 * The id of the `spawn` that this process has just sent, or 0. Such a process gets this
	 * process's signals, and does not outlast it. From any other, a signal only detaches.
	 */
	int64_t spawn_id;

	bool has_lost_input; /* is set by process_follow(), which has reported that */
};

/*
 * Shows the output and the guards, and returns the response to `attach`, or a refusal of the
 * `spawn`, for json_free(). NULL after a detach, a stop signal, or a failure that is reported.
 */
struct json *process_follow(struct process *process);

/* Adds `signal` to a request. */
void process_put_signal(struct buf *request, int number);
