#include "supervisor/local/run_job.h"

#include "protocol/json_write.h"
#include "supervisor/local/run_input.h"
#include "supervisor/session/request_type.h"

bool
run_job_is_streamed(const struct run *run, const struct request *request)
{
	return run->has_output &&
	       json_bool(request_field(request, "stream"), run->is_background || !run->is_cell);
}

static uint32_t
job_flags(const struct run *run, const struct request *request)
{
	return (request_flag(request, "silent") ? JOB_SILENT : 0) |
	       (run->takes_input ? JOB_STDIN : 0) | (run->sent ? JOB_PIPED : 0) |
	       (run_job_is_streamed(run, request) ? JOB_STREAMED : 0) |
	       (request_flag(request, "notebook") ? JOB_NOTEBOOK : 0) |
	       (json_is_given(request_field(request, "count")) ? JOB_COUNTED : 0) |
	       (request_flag(request, "detail") ? JOB_DETAILED : 0);
}

void
run_job_send(struct run *run, const struct request *request, struct worker *worker)
{
	const struct json *code = request_field(request, "code");
	const char *text = json_string(code) ?: "";
	size_t len = json_length(code);
	struct job_header header = {.flags = job_flags(run, request)};
	struct buf joined = {0};

	if (run->is_cell) {
		header.cursor = json_integer(request_field(request, "count"), 0);
	} else {
		int64_t end = (int64_t)utf8_count(text, len);

		header.cursor = MIN(json_integer(request_field(request, "cursor"), end), end);
	}
	if (request_is(request, REQUEST_COMM)) {
		json_put_value(&joined, NULL, request->frame);
	} else if (request_field(request, "parent") || request_field(request, "metadata")) {
		json_open(&joined, NULL, '{');
		json_put_value(&joined, "parent", request_field(request, "parent"));
		json_put_value(&joined, "metadata", request_field(request, "metadata"));
		json_close(&joined, '}');
		header.context_len = joined.len;
		buf_add(&joined, text, len);
	}
	worker_send_job(worker, request->type->local->job, header, request_string(request, "cwd"),
	                joined.len > 0 ? joined.data : text, joined.len ?: len);
	buf_free(&joined);
}
