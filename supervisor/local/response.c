#include "supervisor/local/response.h"

#include <string.h>

#include "common/clock.h"
#include "protocol/json_write.h"
#include "protocol/requests.h"
#include "supervisor/local/kept_output.h"
#include "supervisor/local/run_input.h"
#include "supervisor/session/request_type.h"

static void
put_field(struct buf *out, const char *key, struct field *field)
{
	if (field->given)
		capture_put(&field->capture, out, key);
	else
		json_put_null(out, key);
}

static void
put_error(struct buf *out, const char *key, const struct ending *ending, struct answer *answer)
{
	struct buf message = {0};

	if (!ending->code) {
		json_put_null(out, key);
		return;
	}
	if (ending->message)
		buf_add_string(&message, ending->message);
	else
		capture_render(&answer->error_message.capture, &message);
	if (message.len == 0)
		capture_render(&answer->error_name.capture, &message);

	json_open(out, key, '{');
	error_put(out, ending->code, buf_string(&message), message.len);
	if (answer->error_name.given) {
		put_field(out, "name", &answer->error_name);
		put_field(out, "traceback", &answer->traceback);
	}
	json_put_if_true(out, "shown", ending->shown);
	json_close(out, '}');
	buf_free(&message);
}

void
response_put_state(struct buf *out, const struct run *run)
{
	json_put_string(out, "state",
	                !run_has_ended(run)        ? "running"
	                : run->state == RUN_KILLED ? "killed"
	                                           : "exited");
}

void
response_put_exit_code(struct buf *out, const struct run *run)
{
	if (run_has_ended(run))
		json_put_integer(out, "exit_code", run->ending.exit_code);
	else
		json_put_null(out, "exit_code");
}

void
response_put_guards(struct buf *out, const struct answer *answer)
{
	json_open(out, "guards", '[');
	buf_add(out, answer->guards.data, answer->guards.len);
	json_close(out, ']');
}

/* The sources of a response. A run that has not ended reports only its output and guards. */
struct excerpt {
	struct run *run;
	const struct ending *ending;
	struct answer *answer;
	bool has_state;
};

static void
put_cell_fields(struct buf *out, const struct excerpt *view)
{
	const struct ending *ending = view->ending;
	struct answer *answer = view->answer;
	struct run *run = view->run;

	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		capture_put(&run->output[stream], out, std_stream_name(stream));
	json_open(out, "omitted", '{');
	for (enum std_stream stream = 0; stream < STREAMS; stream++)
		json_put_integer(out, std_stream_name(stream),
		                 (int64_t)capture_omitted(&run->output[stream]));
	json_close(out, '}');

	/* The frame cap has room for a result or a traceback, and not for both. */
	if (answer->traceback.given)
		json_put_null(out, "result");
	else
		put_field(out, "result", &answer->result);
	if (ending->lineno)
		json_put_integer(out, "error_lineno", ending->lineno);
	else
		json_put_null(out, "error_lineno");
	response_put_exit_code(out, run);
	if (ending->exited)
		json_put_bool(out, "exited", true);
	if (run->is_protected)
		json_put_bool(out, "recovered", ending->recovered);
	if (ending->undone)
		json_put_raw(out, "undone", ending->undone, strlen(ending->undone));
	if (run->sent && !run->sent->is_terminal && run_has_ended(run))
		json_put_integer(out, "input_read", (int64_t)run_input_count_read(run->sent));
	if (run_has_ended(run))
		span_put_changed(&run->span, out);
	json_put_bool(out, "interrupted",
	              ending->code == ERROR_INTERRUPTED || ending->code == ERROR_TIMEOUT);

	json_open(out, "usage", '{');
	json_put_seconds(out, "wall_s", ending->wall_s);
	json_put_seconds(out, "cpu_s", ending->cpu_s);
	json_put_integer(out, "peak_rss_kb", (int64_t)MIN(ending->peak_rss_kb, INT64_MAX));
	json_close(out, '}');
	response_put_guards(out, answer);
	json_put_string(out, "run", run->stream.id);
	json_put_integer(out, "generation", ending->generation);
	if (view->has_state)
		response_put_state(out, run);
}

static void
replace_cell_response(struct request *request, const struct excerpt *view, size_t size)
{
	frame_discard(request);

	struct buf *out = failure_begin(request);

	frame_put_too_large(out, size, request->frame_cap);
	if (view->ending->code)
		put_error(out, "cause", view->ending, view->answer);
	json_close(out, '}');
	put_cell_fields(out, view);
	json_put_null(out, "result_data");
}

/* `why` is empty if the cell had no result data. */
static void
put_no_result_data(struct buf *out, struct buf *why)
{
	json_put_null(out, "result_data");
	if (why->len == 0)
		return;
	json_open(out, "result_data_error", '{');
	error_put(out, ERROR_LIMIT, buf_string(why), why->len);
	json_close(out, '}');
}

static void
respond_to_cell(struct request *request, const struct excerpt *view)
{
	struct buf *out = frame_begin(request, "response"), why = {0};
	struct answer *answer = view->answer;

	json_put_bool(out, "ok", !view->ending->code);
	put_error(out, "error", view->ending, answer);
	put_cell_fields(out, view);
	if (answer->metadata.len > 0 && json_check_object(&answer->metadata, &why))
		json_put_raw(out, "result_metadata", answer->metadata.data, answer->metadata.len);
	buf_clear(&why);

	size_t size = frame_size(request) + strlen(",\"result_data\":") + answer->json_bytes;
	if (answer->json_bytes > 0 && size > request->frame_cap)
		replace_cell_response(request, view, size);
	else if (answer->json.len > 0 && json_check_object(&answer->json, &why))
		json_put_raw(out, "result_data", answer->json.data, answer->json.len);
	else
		put_no_result_data(out, &why);
	response_end(request);
	buf_free(&why);
}

static void
respond_to_query(struct request *request, const struct ending *ending, struct answer *answer)
{
	static const struct json_rules rules = {.max_values = MAX_REQUEST_VALUES};
	struct json *fields = NULL;
	struct buf *out, why = {0};

	if (ending->code || answer->json_bytes > answer->json.len) {
		out = frame_begin(request, "response");
		json_put_bool(out, "ok", false);
		if (ending->code) {
			put_error(out, "error", ending, answer);
		} else {
			json_open(out, "error", '{');
			frame_put_too_large(out, answer->json_bytes, request->frame_cap);
			json_close(out, '}');
		}
		response_end(request);
	} else if ((fields =
	                json_parse(buf_string(&answer->json), answer->json.len, &rules, &why))) {
		out = response_begin(request);
		for (const char *const *name = request->type->local->answer_fields; *name; name++)
			if (json_get(fields, *name))
				json_put_member(out, json_get(fields, *name));
		response_end(request);
	} else {
		request_fail(request, ERROR_EXCEPTION, "the kernel's answer cannot be read: %s",
		             buf_string(&why));
	}
	json_free(fields);
	buf_free(&why);
}

void
respond_to_run(struct request *request, struct run *run, bool is_attached)
{
	if (!run->is_cell) {
		respond_to_query(request, &run->ending, &run->answer);
	} else if (!kept_output_load(run)) {
		request_fail(request, ERROR_LIMIT,
		             "the run ended with exit code %d, and its output is no longer "
		             "kept: " OUTPUT_LOST_CAUSE,
		             run->ending.exit_code);
	} else if (run_has_ended(run)) {
		respond_to_cell(request,
		                &(struct excerpt){run, &run->ending, &run->answer, is_attached});
	} else {
		struct ending so_far = {.wall_s = run->began > 0 ? clock_now() - run->began : 0,
		                        .generation = run->session->base.generation};
		struct answer warnings = {.guards = run->answer.guards};

		respond_to_cell(request, &(struct excerpt){run, &so_far, &warnings, true});
	}
}

void
respond_with_run_id(struct request *request, const struct run *run)
{
	struct buf *out = response_begin(request);

	json_put_string(out, "run", run->stream.id);
	response_put_guards(out, &run->answer);
	response_end(request);
}
