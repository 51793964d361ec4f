/*
 * Turns an IPython shell's worker calls into frames: `comm`, `result`, `traceback` and `payload`,
 * and `stream` for text that belongs to another parent.
 */
#include "protocol/json_write.h"
#include "supervisor/base/register.h"
#include "supervisor/local/history.h"
#include "supervisor/local/questions.h"
#include "supervisor/services/displays.h"

static const struct event_type {
	const char *name;
	enum entry_kind kind;
} types[] = {
    {"comm", ENTRY_COMM},
    {"result", ENTRY_RESULT},
    {"traceback", ENTRY_TRACEBACK},
    {"payload", ENTRY_PAYLOAD},
};

/* Only these are copied, so that a kernel cannot forge an `id` or a `seq`. */
static const char *const passed_on[] = {"action", "comm_id",  "target_name", "name",  "message",
                                        "data",   "metadata", "buffers",     "parent"};

static void
put_capped(struct buf *out, const struct json *text, const struct session_options *options)
{
	struct capture capture;

	capture_init(&capture, options->max_output, options->truncation);
	capture_add(&capture, json_string(text), json_length(text));
	capture_put(&capture, out, "text");
	capture_clear(&capture);
}

static void
publish(const struct destination *to, enum entry_kind kind, const struct json *fields)
{
	struct buf members = {0};

	for (size_t i = 0; i < COUNT_OF(passed_on); i++)
		if (json_is_given(json_get(fields, passed_on[i])))
			json_put_member(&members, json_get(fields, passed_on[i]));
	if (json_is_text(json_get(fields, "text")))
		put_capped(&members, json_get(fields, "text"), &to->session->base.options);
	if (members.len > 0)
		stream_publish(to->stream, kind, members.data, members.len);
	if (kind == ENTRY_RESULT && to->run)
		history_note_result(to->run, json_get(fields, "text"), json_get(fields, "data"));
	buf_free(&members);
}

static void
publish_text(const struct destination *to, const struct json *fields)
{
	const struct json *text = json_get(fields, "text");
	enum std_stream stream =
	    json_equals(json_get(fields, "name"), "stderr") ? STREAM_STDERR : STREAM_STDOUT;

	if (!json_is_text(text))
		return;
	if (to->run)
		capture_add(&to->run->output[stream], json_string(text), json_length(text));
	streamer_add_for(to->streamer, json_get(fields, "parent"), stream, json_string(text),
	                 json_length(text));
}

/* NULL for any other type. */
static const struct event_type *
type_named(const struct json *name)
{
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (json_equals(name, types[i].name))
			return &types[i];
	return NULL;
}

/* Text that is refused goes through the pipes instead, so is not lost. */
static void
refuse(const struct destination *to, struct worker_call *worker_call, struct buf *why)
{
	struct buf members = {0};

	displays_put_loss(&members, to->stream, worker_call, why);

	struct json *name = envelope_parse(&worker_call->envelope, ENVELOPE_TYPE);

	if (type_named(name))
		stream_publish(to->stream, type_named(name)->kind, members.data, members.len);
	worker_call_fail(worker_call, "%s", buf_string(why));
	json_free(name);
	buf_free(&members);
}

static void
take_event(const struct destination *to, struct worker_call *worker_call)
{
	struct buf why = {0};
	struct json *fields = worker_call_parse(worker_call, &why);
	const struct json *name = json_get(fields, "type");

	worker_drain(to->worker);
	if (json_equals(name, "stream"))
		publish_text(to, fields);
	else if (type_named(name))
		publish(to, type_named(name)->kind, fields);
	if (fields)
		stream_acknowledge(to->stream, worker_call);
	else
		refuse(to, worker_call, &why);
	json_free(fields);
	buf_free(&why);
}

REGISTER(event, questions_register_output(WORKER_CALL_EVENT, take_event));
