/* A session's `documents` option: reading it, checking it and reporting it. */
#pragma once

#include "protocol/errors.h"
#include "protocol/json.h"
#include "protocol/launch.h"

/* Valid only if the session's launch `has_documents`. */
struct documents {
	char *filter; /* NULL if the client supplies the documents */
	bool is_mounted;
};

/* Reads the field of an `open`, which may be absent. */
void documents_read(const struct json *field, struct documents *documents, struct launch *launch);

/* Call once the launch has its workspace and isolation. */
enum error_code documents_check(const struct documents *documents, const struct launch *launch,
                                struct buf *why);

/* Whether a live session has the documents that a joining `open` names. */
bool documents_agree(const struct json *field, const struct documents *documents,
                     const struct launch *launch, struct buf *why);

/* Adds `documents` to the response of an `open` or a `fork`, if the session has documents. */
void documents_put(struct buf *out, const struct documents *documents, const struct launch *launch);

/* The library's file, for free(3). NULL if the user has no home. */
char *documents_library(struct buf *why);
