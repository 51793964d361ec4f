/*
 * What went wrong, for the supervisor and the client alike. A message never quotes what a server
 * sent, since that may hold a secret. No I/O.
 */
#pragma once

#include "protocol/hosts.h"

enum problem_kind {
	PROBLEM_UNLISTED,
	PROBLEM_DENIED,
	PROBLEM_PRIVATE,
	PROBLEM_NAME,
	PROBLEM_BAD_REQUEST,
	PROBLEM_BAD_RESPONSE,
	PROBLEM_CERTIFICATE,
	PROBLEM_ENCODING,
	PROBLEM_LARGE_HEAD,
	PROBLEM_SLOW_CLIENT,
	PROBLEM_TOO_MANY,
	PROBLEM_IDLE,
	PROBLEM_UNREACHABLE,
	PROBLEM_PLACEHOLDER,
	PROBLEM_MASKED,
	PROBLEM_UNTRUSTED,
};

struct problem {
	enum problem_kind kind;
	char message[KIB]; /* printable ASCII */
};

/* Returns false. */
bool problem_set(struct problem *problem, enum problem_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
void problem_set_unlisted(struct problem *problem, const struct endpoint *target);

/* Whether the proxy has refused by itself, and not at the supervisor's word. */
bool problem_is_own_refusal(const struct problem *problem);

/* These append an event's line, without its end, and a whole HTTP response. */
void problem_write_event(const struct problem *problem, struct buf *out);
void problem_write_response(const struct problem *problem, struct buf *out);
