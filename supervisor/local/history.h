/* The cells that a session has run, as JSON lines: see `history` in cellar-protocol(7). */
#pragma once

#include "supervisor/local/run.h"
#include "supervisor/local/session.h"

/* For one cell: the characters of each text, and the bytes of its rich output. */
#define HISTORY_TEXT_CHARS 20000
#define HISTORY_RICH_BYTES (512 * KIB)

/*
 * The members of a `display` frame, or NULL for a `clear_output`. If there is no room for them, an
 * error is kept, with those that are the display's `identity`.
 */
void history_note_display(struct run *run, const struct buf *members, const struct buf *identity);

void history_add(struct local_session *session, struct run *run, const struct json *code);

/* Takes a stored history. Runs that it names are not run again. */
void history_load(struct local_session *session, const struct json *text);

void history_answer(struct local_session *session, struct request *request);
