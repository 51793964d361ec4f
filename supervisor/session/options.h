/* From the fields of an `open` to a session's options. */
#pragma once

#include "supervisor/session/session.h"

/* Whatever it returns, `options` is then for session_options_free(). */
enum error_code opening_read(const struct request *request, struct session_options *options,
                             struct buf *why);

/* Only what needs no check here: enough for a session that lives elsewhere. */
void opening_read_plain(const struct json *fields, struct session_options *options);

/* Gives a request the stored options that it does not name itself. */
void opening_fill_in(struct request *request, const char *stored);

void opening_make_managed(struct session_options *options);

/* Raises what the session has seen to the `taint` and `untrusted` in `seen`, if any. */
void opening_raise_taint(struct session_options *options, const struct json *seen);
