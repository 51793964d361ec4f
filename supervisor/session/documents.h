/* The `documents` of a session: what it asked for, and what it is told. */
#pragma once

#include "protocol/errors.h"
#include "protocol/json.h"
#include "protocol/launch.h"

/* These count only if its launch `has_documents`. */
struct documents {
	char *filter; /* NULL if they are the client's */
	bool is_mounted;
};

/* From the field of an `open`, which may be absent. */
void documents_read(const struct json *field, struct documents *documents, struct launch *launch);

/* Once the launch has its workspace and isolation. */
enum error_code documents_check(const struct documents *documents, const struct launch *launch,
                                struct buf *why);

/* For `open` of a session that exists: it must not be handed other documents than it names. */
bool documents_agree(const struct json *field, const struct documents *documents,
                     const struct launch *launch, struct buf *why);

/* Adds the member `documents` to the response of an `open` or a `fork`, if it has any. */
void documents_put(struct buf *out, const struct documents *documents, const struct launch *launch);

/* The library's file, for free(3). NULL if the user has no home. */
char *documents_library(struct buf *why);
