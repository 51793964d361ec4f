/* The cells that a session has run, as JSON lines: see `history` in cellar-protocol(7). */
#pragma once

#include "supervisor/local/run.h"
#include "supervisor/local/session.h"

/* For one cell: the characters of each text, and the bytes of its rich output. */
#define HISTORY_TEXT_CHARS 20000
#define HISTORY_RICH_BYTES (512 * KIB)

/*
 * Records the members of a `display` frame, or with NULL a `clear_output`. If the members do not
 * fit, records an error with the display's `identity` instead.
 */
void history_note_display(struct run *run, const struct buf *members, const struct buf *identity);

void history_add(struct local_session *session, struct run *run, const struct json *code);

/* Loads a stored history. The run ids in the history are remembered, and never run again. */
void history_load(struct local_session *session, const struct json *text);

void history_answer(struct local_session *session, struct request *request);

/* Keeps a `result` frame as a display, since a cell can have several. */
void history_note_result(struct run *run, const struct json *text, const struct json *data);
