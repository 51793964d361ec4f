#include "protocol/errors.h"

#include <string.h>

#include "common/utf8.h"
#include "protocol/caps.h"
#include "protocol/json_write.h"

#define ELLIPSIS " ... "

static const char *const names[ERROR_CODES] = {
    [ERROR_BAD_REQUEST] = "bad_request",
    [ERROR_UNKNOWN_TYPE] = "unknown_type",
    [ERROR_FRAME_TOO_LARGE] = "frame_too_large",
    [ERROR_LIMIT] = "limit",
    [ERROR_UNSUPPORTED] = "unsupported",
    [ERROR_NO_SESSION] = "no_session",
    [ERROR_NO_KERNEL] = "no_kernel",
    [ERROR_NOT_FOUND] = "not_found",
    [ERROR_EXISTS] = "exists",
    [ERROR_EXCEPTION] = "exception",
    [ERROR_EXIT_STATUS] = "exit_status",
    [ERROR_TIMEOUT] = "timeout",
    [ERROR_INTERRUPTED] = "interrupted",
    [ERROR_KERNEL_DIED] = "kernel_died",
    [ERROR_OUT_OF_MEMORY] = "out_of_memory",
    [ERROR_ABORTED] = "aborted",
    [ERROR_BLOCKED_COMMAND] = "blocked_command",
    [ERROR_FORBIDDEN] = "forbidden",
    [ERROR_NO_GRANT] = "no_grant",
    [ERROR_DENIED] = "denied",
    [ERROR_APPROVAL_EXPIRED] = "approval_expired",
    [ERROR_SECRET_PATH] = "secret_path",
    [ERROR_TOOL_FAILED] = "tool_failed",
    [ERROR_BACKEND_FAILED] = "backend_failed",
    [ERROR_UNKNOWN_RUN] = "unknown_run",
    [ERROR_STALE_EPOCH] = "stale_epoch",
    [ERROR_STALE_HEAD] = "stale_head",
    [ERROR_STORAGE_FAILED] = "storage_failed",
    [ERROR_SANDBOX_FAILED] = "sandbox_failed",
    [ERROR_SHUTTING_DOWN] = "shutting_down",
    [ERROR_CONFLICT] = "conflict",
};

const char *
error_name(enum error_code code)
{
	return names[code];
}

enum error_code
error_named(const char *name)
{
	for (enum error_code code = ERROR_NONE + 1; name && code < ERROR_CODES; code++)
		if (strcmp(names[code], name) == 0)
			return code;
	return ERROR_UNSUPPORTED;
}

void
error_put(struct buf *out, enum error_code code, const char *message, size_t len)
{
	struct buf scratch = {0};
	const char *text = utf8_repair(message, &len, &scratch);
	size_t chars = utf8_count(text, len);

	json_put_string(out, "code", error_name(code));
	json_open(out, "message", '"');
	if (chars <= MAX_MESSAGE_CHARS) {
		json_add_escaped(out, text, len);
	} else {
		size_t each_end = (MAX_MESSAGE_CHARS - (sizeof(ELLIPSIS) - 1)) / 2;
		size_t tail = utf8_offset(text, len, chars - each_end);

		json_add_escaped(out, text, utf8_offset(text, len, each_end));
		buf_add_string(out, ELLIPSIS);
		json_add_escaped(out, text + tail, len - tail);
	}
	json_close(out, '"');
	buf_free(&scratch);
}

void
error_put_errno(struct buf *out, int number)
{
	if (number)
		json_put_any_string(out, "errno", strerrorname_np(number));
}
