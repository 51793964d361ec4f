/*
 * Runs a cell and follows it to its end: passes on its output, answers its reads from standard
 * input, and interrupts it on a signal that stops us, or when our own output is gone. In a named
 * session, a signal other than SIGINT or SIGTERM leaves the cell running.
 */
#pragma once

#include "client/console.h"
#include "client/session.h"

/*
 * Where output goes as it comes. `frame` gets `display` and `clear_output` frames; a display may
 * have an `error` in place of its data.
 */
struct cell_sink {
	void (*text)(void *context, enum std_stream stream, const char *text, size_t len);
	void (*frame)(void *context, const struct json *frame);
	void *context;
};

struct cell {
	const char *code;
	size_t len;
	const struct cell_sink *sink; /* NULL leaves the output in the response */
	bool reads_input;
	bool silent;
	enum protection protection; /* if unsaid, the session's own choice holds */
	bool is_interactive;        /* so the first SIGINT does not kill it: see interrupter.h */
	bool is_saved; /* so, once we are ending, it is not waited for to the last moment */
};

/*
 * The response, for json_free(). NULL if the connection was lost, which is reported, or if we are
 * ending and cannot wait for it.
 */
struct json *cell_run(struct session *session, const struct cell *cell);

/* Sends it as that background run, without a sink or input. Gives the request's id. */
int64_t cell_start(struct session *session, const struct cell *cell, const char *run);

/* Sends the `attach` that is begun, and follows it. A signal only detaches, which gives NULL. */
struct json *cell_attach(struct connection *connection, const struct cell_sink *sink);

/* Gives the sink the text of a `stream` frame, after a marker for any that it skipped. */
void cell_pass_stream(const struct cell_sink *sink, const struct json *frame);

/* response_warn(); and also tells of lost variables, and gives hints. */
void cell_warn(struct session *session, const struct json *response);

/* Output as it looks on a terminal; and after it, the cell's result or its error. */
extern const struct cell_sink cell_to_console;
void cell_show_outcome(const struct json *response);
