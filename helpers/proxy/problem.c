#include "helpers/proxy/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "protocol/json_write.h"

#define SPEAKER "Cellar: "

static const struct {
	const char *event, *reason;
	int status;
} kinds[] = {
    [PROBLEM_UNLISTED] = {"refused", "unlisted", 403},
    [PROBLEM_DENIED] = {"refused", "denied", 403},
    [PROBLEM_PRIVATE] = {"refused", "private", 403},
    [PROBLEM_NAME] = {"refused", "name", 403},
    [PROBLEM_BAD_REQUEST] = {"refused", "protocol", 400},
    [PROBLEM_BAD_RESPONSE] = {"refused", "protocol", 502},
    [PROBLEM_CERTIFICATE] = {"refused", "certificate", 502},
    [PROBLEM_ENCODING] = {"refused", "encoding", 502},
    [PROBLEM_LARGE_HEAD] = {"refused", "limit", 431},
    [PROBLEM_SLOW_CLIENT] = {"refused", "limit", 408},
    [PROBLEM_TOO_MANY] = {"refused", "limit", 503},
    [PROBLEM_IDLE] = {"refused", "limit", 504},
    [PROBLEM_UNREACHABLE] = {"notice", "unreachable", 502},
    [PROBLEM_PLACEHOLDER] = {"notice", "placeholder", 0},
    [PROBLEM_MASKED] = {"notice", "masked", 0},
    [PROBLEM_UNTRUSTED] = {"notice", "untrusted", 0},
};

bool
problem_set(struct problem *problem, enum problem_kind kind, const char *format, ...)
{
	va_list args;

	problem->kind = kind;
	va_start(args, format);
	vsnprintf(problem->message, sizeof(problem->message), format, args);
	va_end(args);
	for (char *c = problem->message; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	return false;
}

void
problem_set_unlisted(struct problem *problem, const struct endpoint *target)
{
	problem_set(problem, PROBLEM_UNLISTED,
	            "%s is not an allowed host; to allow it, give --allow-host %s",
	            ENDPOINT_TEXT(target), host_short_name(target) ?: ENDPOINT_RULE(target));
}

bool
problem_is_own_refusal(const struct problem *problem)
{
	return problem->kind != PROBLEM_DENIED &&
	       strcmp(kinds[problem->kind].event, "refused") == 0;
}

void
problem_write_event(const struct problem *problem, struct buf *out)
{
	json_open(out, NULL, '{');
	json_put_string(out, "event", kinds[problem->kind].event);
	json_put_string(out, "reason", kinds[problem->kind].reason);
	json_put_string(out, "message", problem->message);
}

/* Most clients show only the status line of a refused CONNECT, so that has the message too. */
void
problem_write_response(const struct problem *problem, struct buf *out)
{
	buf_printf(out,
	           "HTTP/1.1 %d " SPEAKER
	           "%s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
	           "Connection: close\r\n\r\n" SPEAKER "%s\n",
	           kinds[problem->kind].status, problem->message,
	           strlen(SPEAKER "\n") + strlen(problem->message), problem->message);
}
