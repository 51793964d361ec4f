/* A cell's search() and list_documents(): answered by the library, or by the client. */
#pragma once

#include "common/buf.h"
#include "protocol/json.h"

/* Writes the members of the host call that stands for a documents worker call. */
bool documents_compose_call(const struct json *fields, struct buf *members, struct buf *why);
