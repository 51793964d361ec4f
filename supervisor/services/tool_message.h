/* Describes a tool call to the authority, which matches it against grants and audits it. */
#pragma once

#include "supervisor/services/tool_call.h"

/* Opens an object with the call's tool, target and any failure. The caller closes the object. */
void tool_message_begin(struct buf *out, const char *event, const struct tool_call *call);

/* Adds the taint that the call has brought the session. */
void tool_message_put_seen(struct buf *out, const struct tool_call *call);
