/*
 * Runs a cell and follows it to its end: passes on its output, answers its reads from standard
 * input, and interrupts it on a stop signal or when standard output is closed. In a named session,
 * a signal other than SIGINT or SIGTERM leaves the cell running.
 */
#pragma once

#include "client/console.h"
#include "client/feeder.h"
#include "client/session.h"

/*
 * Where output goes as it comes. `frame` gets `display` and `clear_output` frames, and for a
 * notebook also `comm`, `result`, `traceback` and `payload`. A frame may have an `error` in place
 * of its data.
 */
struct cell_sink {
	void (*text)(void *context, enum std_stream stream, const char *text, size_t len);
	void (*frame)(void *context, const struct json *frame);
	void *context;
	double (*tick)(void *context); /* optional: runs before each wait, and gives its deadline */
};

struct cell {
	const char *code;
	size_t len;
	const struct cell_sink *sink; /* NULL leaves the output in the response */
	bool reads_input;             /* a line at a time, as the cell asks */
	struct feeder
	    *feeder; /* if not NULL, the cell gets a pipe instead, and is this feeder's run */
	bool silent;
	enum protection protection; /* by default, the session's own setting */
	bool is_interactive;        /* the first SIGINT does not kill: see interrupter.h */
	int64_t count;              /* the number in its tracebacks; 0 leaves that to the kernel */
	bool is_for_notebook;       /* then the count is also the `msg_id` that widgets see */
	bool is_saved; /* on exit, stop waiting for the cell in time to save its output */
};

/*
 * Returns the response, for json_free(). NULL if the connection was lost, which is reported, or if
 * this process is exiting and cannot wait.
 */
struct json *cell_run(struct session *session, const struct cell *cell);

/* Starts the cell as the background run `run`, with no sink or input. Returns the request's id. */
int64_t cell_start(struct session *session, const struct cell *cell, const char *run);

/* Sends the `attach` that the caller began, and follows the run. A signal detaches, giving NULL. */
struct json *cell_attach(struct connection *connection, const struct cell_sink *sink);

/* Gives the sink the text of a `stream` frame, after a marker for any skipped text. */
void cell_pass_stream(const struct cell_sink *sink, const struct json *frame);

/* Reports the hints for a cell: see hints/hints.h. */
void cell_hint(const struct session *session, const struct json *response);

/* Calls response_warn(), reports lost variables, and calls cell_hint(). */
void cell_warn(struct session *session, const struct json *response);

/* A sink that prints to the console, and the function that then prints the result or error. */
extern const struct cell_sink cell_to_console;
void cell_show_outcome(const struct json *response);
