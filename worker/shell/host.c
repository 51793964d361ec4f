#include "worker/shell/host.h"

#include <stdio.h>
#include <string.h>

#include "common/fd.h"
#include "protocol/json_write.h"
#include "worker/worker_calls.h"

#define USAGE "host NAME [JSON] | host tool NAME [JSON]"

/* The supervisor checks the JSON. Any member that `json` could inject, a cell could send anyway. */
static void
compose(struct buf *out, bool is_tool, const char *name, const char *json)
{
	char first = json[strspn(json, " \t\r\n")];

	json_open(out, NULL, '{');
	json_put_string(out, is_tool ? "tool" : "name", name);
	if (is_tool)
		json_put_raw(out, "arguments", first ? json : "{}", first ? strlen(json) : 2);
	else if (first == '[' || first == '{')
		json_put_raw(out, first == '[' ? "args" : "kwargs", json, strlen(json));
	else if (first)
		buf_printf(out, ",\"args\":[%s]", json);
	json_close(out, '}');
}

static int
report(struct buf *answer)
{
	bool ok = answer->len > 0 && answer->data[0] == WORKER_CALL_DONE;

	if (answer->len == 0)
		buf_add_string(answer, "-the call was dropped");
	if (!ok) {
		builtin_error("%s", buf_string(answer) + 1);
		return EXECUTION_FAILURE;
	}
	buf_add_char(answer, '\n');
	if (fflush(stdout) == 0 && fd_write_all(STDOUT_FILENO, answer->data + 1, answer->len - 1))
		return EXECUTION_SUCCESS;
	builtin_error("write error: %m");
	return EXECUTION_FAILURE;
}

static int
host_builtin(WORD_LIST *words)
{
	bool is_tool = words && strcmp(words->word->word, "tool") == 0;
	struct buf request = {0}, answer = {0};
	int status = EXECUTION_FAILURE;

	if (is_tool)
		words = words->next;
	if (!words || (words->next && words->next->next)) {
		builtin_error("usage: " USAGE);
		return EX_USAGE;
	}
	compose(&request, is_tool, words->word->word, words->next ? words->next->word->word : "");

	int socket = worker_call_send(is_tool ? WORKER_CALL_TOOL : WORKER_CALL_HOST_CALL,
	                              request.data, request.len);
	bool answered = false;

	if (socket < 0)
		builtin_error("cannot reach the supervisor: %m");
	while (socket >= 0 && !interrupt_state && !terminating_signal &&
	       !(answered = worker_call_await(socket, &answer)))
		continue;
	if (answered)
		status = report(&answer);
	fd_close(&socket);
	buf_free(&request);
	buf_free(&answer);
	return status;
}

__attribute__((visibility("default"))) struct builtin host_struct = {
    .name = "host",
    .function = host_builtin,
    .flags = BUILTIN_ENABLED,
    .long_doc = (char *[]){"Call a function of the program that runs this session.", "",
                           "JSON is an array of arguments, an object of named ones, or one value.",
                           "The result is printed as JSON.", NULL},
    .short_doc = USAGE,
};
