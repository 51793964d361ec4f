/* The codes in a response's `error`. Their names are fixed. */
#pragma once

#include "common/buf.h"

enum error_code {
	ERROR_NONE,
	ERROR_BAD_REQUEST,
	ERROR_UNKNOWN_TYPE,
	ERROR_FRAME_TOO_LARGE,
	ERROR_LIMIT,
	ERROR_UNSUPPORTED,
	ERROR_NO_SESSION,
	ERROR_NO_KERNEL,
	ERROR_NOT_FOUND,
	ERROR_EXISTS,
	ERROR_EXCEPTION,
	ERROR_EXIT_STATUS,
	ERROR_TIMEOUT,
	ERROR_INTERRUPTED,
	ERROR_KERNEL_DIED,
	ERROR_OUT_OF_MEMORY,
	ERROR_ABORTED,
	ERROR_BLOCKED_COMMAND,
	ERROR_FORBIDDEN,
	ERROR_NO_GRANT,
	ERROR_DENIED,
	ERROR_APPROVAL_EXPIRED,
	ERROR_SECRET_PATH,
	ERROR_TOOL_FAILED,
	ERROR_BACKEND_FAILED,
	ERROR_UNKNOWN_RUN,
	ERROR_STALE_EPOCH,
	ERROR_STALE_HEAD,
	ERROR_STORAGE_FAILED,
	ERROR_SANDBOX_FAILED,
	ERROR_SHUTTING_DOWN,
	ERROR_CONFLICT,
	ERROR_CODES
};

const char *error_name(enum error_code code);

/* An unknown name gives ERROR_UNSUPPORTED. */
enum error_code error_named(const char *name);

/* Writes `code` and `message` into an open object. A message that is too long loses its middle. */
void error_put(struct buf *out, enum error_code code, const char *message, size_t len);

/* Adds `errno`, with a name such as "ENOENT". Adds nothing for 0. */
void error_put_errno(struct buf *out, int number);

/* Ends a message for the operator. */
#define SEE_RUNBOOK(anchor) "; see docs/runbook.md#" anchor

/* In each message about an undeleted sandbox. Clients show such lines from a private log. */
#define LEFT_BEHIND "may be left behind"
