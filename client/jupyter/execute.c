#include "client/jupyter/execute.h"

#include <inttypes.h>
#include <string.h>

#include "client/cell.h"
#include "client/directives.h"
#include "client/jupyter/contents.h"
#include "client/jupyter/follow.h"
#include "client/jupyter/queue.h"
#include "common/alloc.h"
#include "protocol/json_write.h"

#define EXIT_PAYLOAD "{\"source\":\"ask_exit\",\"keepkernel\":false}"

static bool
is_set(const struct request *request, const char *flag, bool otherwise)
{
	return json_bool(json_get(request->message.content, flag), otherwise);
}

static struct buf *
begin_execute(struct kernel *kernel, const struct json *code, bool is_numbered)
{
	struct buf *out = session_begin(&kernel->session, "execute");

	json_put_value(out, "code", code);
	json_put_seconds(out, "timeout", kernel->session.timeout);
	if (kernel_takes_counts(kernel))
		json_put_integer(out, "count", is_numbered ? kernel->execution_count : 0);
	return out;
}

/* Not before the first cell, since there would be nowhere to show the output. */
static void
listen_between_cells(struct kernel *kernel)
{
	if (kernel->listen_id || !kernel_takes_counts(kernel))
		return;
	session_begin(&kernel->session, "listen");
	kernel->listen_id = connection_send(&kernel->session.connection);
}

/* After an undo or a crash, the page has widgets, and values, that the kernel does not. */
static void
sync_widgets(struct kernel *kernel, const struct request *request, const struct json *response)
{
	int64_t generation = kernel->session.generation;

	if (kernel->has_session &&
	    (json_get(response, "undone") || json_bool(json_get(response, "recovered"), false) ||
	     json_integer(json_get(response, "generation"), generation) != generation) &&
	    comms_begin_sync(kernel))
		json_free(follow_cell(kernel, request, NULL));
}

/* As in ipykernel, an exit with any status is an error, so that it stops the cells behind it. */
static void
note_exit(const struct kernel *kernel, struct json **response)
{
	if (!kernel_has_ipython(kernel) || !json_bool(json_get(*response, "exited"), false))
		return;
	struct buf text = {0};

	json_open(&text, NULL, '{');
	JSON_FOREACH (member, *response)
		if (strcmp(json_key(member), "error") != 0)
			json_put_member(&text, member);
	json_open(&text, "error", '{');
	json_put_string(&text, "code", error_name(ERROR_EXIT_STATUS));
	json_put_string(&text, "name", "SystemExit");
	json_open(&text, "message", '"');
	buf_printf(&text, "exited with status %" PRId64,
	           json_integer(json_get(*response, "exit_code"), 0));
	json_close(&text, '"');
	json_close(&text, '}');
	json_close(&text, '}');
	json_free(*response);
	*response = json_try(text.data, text.len);
	buf_free(&text);
}

static struct json *
run(struct kernel *kernel, const struct request *request, const struct json *code,
    struct buf *payloads)
{
	bool is_silent = is_set(request, "silent", false);
	struct json *response = kernel_open_session(kernel);

	if (response)
		return response;
	if (!is_silent)
		output_show_notices(kernel, request->parent);
	listen_between_cells(kernel);

	struct buf *out = begin_execute(kernel, code, request->is_numbered);
	json_put_bool(out, "stream", true);
	json_put_bool(out, "silent", is_silent);
	json_put_bool(out, "protect", !is_silent && kernel->session.protection != PROTECTION_OFF);
	json_put_bool(out, "stdin", is_set(request, "allow_stdin", false));
	if (kernel_has_ipython(kernel)) {
		json_put_bool(out, "notebook", true);
		put_object(out, "metadata", request->message.metadata);
		json_put_raw(out, "parent", request->parent, strlen(request->parent));
	}
	response = follow_cell(kernel, request, payloads);
	sync_widgets(kernel, request, response);
	note_exit(kernel, &response);
	return response;
}

static void
evaluate_expressions(struct kernel *kernel, const struct request *request, struct buf *out)
{
	const struct json *expressions = json_get(request->message.content, "user_expressions");

	json_open(out, NULL, '{');
	JSON_FOREACH (code, json_type(expressions) == JSON_OBJECT ? expressions : NULL) {
		struct json *response = kernel_open_session(kernel);

		if (!response) {
			json_put_bool(begin_execute(kernel, code, false), "protect", false);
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
	channels_publish(kernel->channels, request->parent, "execute_input");
}

static void
publish_outcome(struct kernel *kernel, const struct request *request, const struct json *response)
{
	if (json_string(json_get(response, "result"))) {
		struct buf *out = channels_begin(kernel->channels);

		json_put_integer(out, "execution_count", kernel->execution_count);
		put_result(out, response);
		channels_publish(kernel->channels, request->parent, "execute_result");
		if (request->is_numbered)
			history_note_result(&kernel->history, json_get(response, "result"));
	}
	if (response_error(response) &&
	    !json_bool(json_get(response_error(response), "shown"), false)) {
		put_error(channels_begin(kernel->channels), response_error(response));
		channels_publish(kernel->channels, request->parent, "error");
	}
	if (kernel->has_session)
		output_show_notices(kernel, request->parent);
}

static void
reply(struct kernel *kernel, const struct request *request, const struct json *error,
      const struct buf *payloads)
{
	struct buf expressions = {0};

	/* Not straight into the reply, since evaluating the expressions sends other messages. */
	if (!error)
		evaluate_expressions(kernel, request, &expressions);

	struct buf *out = channels_begin(kernel->channels);
	json_put_integer(out, "execution_count", kernel->execution_count);
	if (put_status(out, error))
		json_put_raw(out, "user_expressions", expressions.data, expressions.len);
	json_put_raw(out, "payload", payloads->data, payloads->len);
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
	if ((request->is_numbered = !is_silent && is_set(request, "store_history", true))) {
		history_add(&kernel->history, ++kernel->execution_count, code);
		replace_string(&kernel->last_cell, xstrdup(request->parent));
	}
	if (!is_silent)
		publish_input(kernel, request, code);

	struct json *response = NULL;
	struct buf payloads = {0};

	json_open(&payloads, NULL, '[');
	if (is_exit_command(json_string(code), json_length(code)))
		json_put_raw(&payloads, NULL, EXIT_PAYLOAD, sizeof(EXIT_PAYLOAD) - 1);
	else
		response = run(kernel, request, code, &payloads);
	json_close(&payloads, ']');
	if (kernel->has_session)
		cell_warn(&kernel->session, response);
	if (response_error(response) && !is_silent && is_set(request, "stop_on_error", true))
		queue_mark_after_failure(kernel);
	if (!is_silent)
		publish_outcome(kernel, request, response);
	reply(kernel, request, response_error(response), &payloads);
	buf_free(&payloads);
	json_free(response);
}
