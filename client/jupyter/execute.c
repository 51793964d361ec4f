#include "client/jupyter/execute.h"

#include "client/cell.h"
#include "client/directives.h"
#include "client/jupyter/contents.h"
#include "client/jupyter/follow.h"
#include "client/jupyter/queue.h"
#include "protocol/json_write.h"

#define EXIT_PAYLOAD "{\"source\":\"ask_exit\",\"keepkernel\":false}"

static bool
is_set(const struct request *request, const char *flag, bool otherwise)
{
	return json_bool(json_get(request->message.content, flag), otherwise);
}

static struct buf *
begin_execute(struct kernel *kernel, const struct json *code)
{
	struct buf *out = session_begin(&kernel->session, "execute");

	json_put_value(out, "code", code);
	json_put_seconds(out, "timeout", kernel->session.timeout);
	return out;
}

static struct json *
run(struct kernel *kernel, const struct request *request, const struct json *code)
{
	bool is_silent = is_set(request, "silent", false);
	struct json *refusal = kernel_open_session(kernel);

	if (refusal)
		return refusal;
	if (!is_silent)
		show_notices(kernel, request);

	struct buf *out = begin_execute(kernel, code);
	json_put_bool(out, "stream", true);
	json_put_bool(out, "silent", is_silent);
	json_put_bool(out, "protect", !is_silent && kernel->session.protection != PROTECTION_OFF);
	json_put_bool(out, "stdin", is_set(request, "allow_stdin", false));
	return follow_cell(kernel, request);
}

static void
evaluate_expressions(struct kernel *kernel, const struct request *request, struct buf *out)
{
	const struct json *expressions = json_get(request->message.content, "user_expressions");

	json_open(out, NULL, '{');
	JSON_FOREACH (code, json_type(expressions) == JSON_OBJECT ? expressions : NULL) {
		struct json *response = kernel_open_session(kernel);

		if (!response) {
			json_put_bool(begin_execute(kernel, code), "protect", false);
			response = kernel_ask(kernel);
		}
		json_open(out, json_key(code), '{');
		if (put_status(out, response_error(response)))
			put_result(out, response);
		json_close(out, '}');
		json_free(response);
	}
	json_close(out, '}');
}

static void
publish_input(struct kernel *kernel, const struct request *request, const struct json *code)
{
	struct buf *out = channels_begin(kernel->channels);

	json_put_value(out, "code", code);
	json_put_integer(out, "execution_count", kernel->execution_count);
	channels_publish(kernel->channels, request, "execute_input");
}

static void
publish_outcome(struct kernel *kernel, const struct request *request, const struct json *response)
{
	if (json_string(json_get(response, "result"))) {
		struct buf *out = channels_begin(kernel->channels);

		json_put_integer(out, "execution_count", kernel->execution_count);
		put_result(out, response);
		channels_publish(kernel->channels, request, "execute_result");
	}
	if (response_error(response)) {
		put_error(channels_begin(kernel->channels), response_error(response));
		channels_publish(kernel->channels, request, "error");
	}
	if (kernel->has_session)
		show_notices(kernel, request);
}

static void
reply(struct kernel *kernel, const struct request *request, const struct json *error,
      bool is_exiting)
{
	struct buf expressions = {0};

	/* Not straight into the reply, since evaluating the expressions sends other messages. */
	if (!error)
		evaluate_expressions(kernel, request, &expressions);

	struct buf *out = channels_begin(kernel->channels);
	json_put_integer(out, "execution_count", kernel->execution_count);
	if (put_status(out, error)) {
		json_put_raw(out, "user_expressions", expressions.data, expressions.len);
		json_open(out, "payload", '[');
		if (is_exiting)
			json_put_raw(out, NULL, EXIT_PAYLOAD, sizeof(EXIT_PAYLOAD) - 1);
		json_close(out, ']');
	}
	channels_reply(kernel->channels, request);
	buf_free(&expressions);
}

void
serve_execute(struct kernel *kernel, struct request *request)
{
	const struct json *code = json_get(request->message.content, "code");
	bool is_silent = is_set(request, "silent", false);

	if (request->follows_failure) {
		/* With a count, a notebook would show the cell as run. */
		json_put_string(channels_begin(kernel->channels), "status", "aborted");
		channels_reply(kernel->channels, request);
		return;
	}
	if (!is_silent) {
		kernel->execution_count += is_set(request, "store_history", true);
		publish_input(kernel, request, code);
	}

	bool is_exiting = is_exit_command(json_string(code), json_length(code));
	struct json *response = is_exiting ? NULL : run(kernel, request, code);

	if (kernel->has_session)
		cell_warn(&kernel->session, response);
	if (response_error(response) && !is_silent && is_set(request, "stop_on_error", true))
		queue_mark_after_failure(kernel);
	if (!is_silent)
		publish_outcome(kernel, request, response);
	reply(kernel, request, response_error(response), is_exiting);
	json_free(response);
}
