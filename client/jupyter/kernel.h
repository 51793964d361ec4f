/*
 * A running Jupyter kernel: its session, and the one place where it waits. Requests on the shell
 * channel are served one at a time. During any wait, the control channel and signals are served,
 * and what the session sends between cells or for a comm's message is published.
 */
#pragma once

#include "client/interrupter.h"
#include "client/jupyter/channels.h"
#include "client/jupyter/comms.h"
#include "client/jupyter/history.h"
#include "client/jupyter/output.h"
#include "client/languages.h"
#include "client/session.h"

struct kernel {
	const struct options *options;
	struct channels *channels;
	void (*serve)(struct kernel *, struct request *); /* takes the request over */
	int launcher; /* a descriptor of the process that the kernel must not outlive, or -1 */

	struct session session;
	bool has_session;
	bool is_waiting;                /* for the response to a request of kernel_send() */
	struct interrupter interrupter; /* for that request */
	const struct language *language;
	char version[32]; /* the language's */

	struct buf notices; /* what notify() has said, for the next cell to show */
	int64_t execution_count;
	int64_t listen_id;     /* of the session's `listen` request, or 0 */
	char *last_cell;       /* the header of the last request that had a number, or NULL */
	const char *busy_with; /* the header of the cell that is running, or NULL */
	struct held_text held;
	struct comms comms;
	struct history history;

	/* Read from the shell channel ahead of their turn. */
	struct request *first_queued, *last_queued;
	size_t queued;
	double read_ahead_at; /* from then on, a wait reads that channel too; or NO_DEADLINE */

	bool is_exiting;
	struct request *shutdown_request; /* if a front end asked for the exit */
};

enum event {
	EVENT_FRAME,
	EVENT_MESSAGE,
	EVENT_DEADLINE,
	EVENT_NOTICE, /* `notices` has a notice that should not wait for the cell's end */
	EVENT_LOST,   /* the session is lost */
	EVENT_EXITING,
};

/* Waits for a frame, a message on that channel, or a time of clock_now(). */
enum event kernel_wait(struct kernel *kernel, enum channel channel, double deadline,
                       struct json **frame);

/*
 * The next three return a response, for json_free(). If the supervisor sent none, the response is
 * made here, and gives the cause.
 */

/* Opens a session, unless one is open. Returns NULL for success. */
struct json *kernel_open_session(struct kernel *kernel);

/* Sends what session_begin() began, and waits for its response alone. */
struct json *kernel_ask(struct kernel *kernel);

/* For a request whose wait ended in EVENT_LOST or EVENT_EXITING. */
struct json *kernel_give_up(enum event event);

/* A failure in the form of a response. */
struct json *kernel_refusal(enum error_code code, const char *message);

/* Whether the frame is the response with that id. Notes a response that the session has gone. */
bool kernel_is_answered(struct kernel *kernel, int64_t id, const struct json *frame);

/* Sends what session_begin() began, and returns its id. Later interrupts go to that request. */
int64_t kernel_send(struct kernel *kernel);

bool kernel_has_ipython(const struct kernel *kernel);

/* Whether the session takes the fields that came with IPython, even if it has none itself. */
bool kernel_takes_counts(const struct kernel *kernel);

/* The parent of output that follows from no request. */
const char *kernel_last_cell(const struct kernel *kernel);

/* Publishes `status`. */
void kernel_publish_state(struct kernel *kernel, const char *parent, const char *state);

/* Publishes that the kernel is done with the request, and frees it. */
void kernel_finish(struct kernel *kernel, struct request *request);

void kernel_interrupt(struct kernel *kernel);

/* Ends the session, and waits until it has gone. */
void kernel_close_session(struct kernel *kernel);
