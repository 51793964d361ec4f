#include "supervisor/services/displays.h"

#include "protocol/json_write.h"
#include "supervisor/base/register.h"
#include "supervisor/kernel/worker.h"
#include "supervisor/kernel/worker_call.h"
#include "supervisor/local/history.h"
#include "supervisor/local/questions.h"
#include "supervisor/local/run.h"
#include "supervisor/session/journal.h"
#include "supervisor/session/stream.h"

static void
put_object(struct buf *out, const char *key, const struct json *value)
{
	if (json_written_type(value) == JSON_OBJECT)
		json_put_value(out, key, value);
	else
		json_put_raw(out, key, "{}", 2);
}

static void
put_identity(struct buf *out, const struct json *id, const struct json *update)
{
	if (json_string(id)) {
		json_put_value(out, "display_id", id);
		json_put_bool(out, "update", json_bool(update, false));
	}
}

/* Only known members are copied, so that a kernel cannot forge an `id` or a `seq`. */
static void
put_display(struct buf *members, struct buf *identity, const struct json *fields)
{
	put_object(members, "data", json_get(fields, "data"));
	put_object(members, "metadata", json_get(fields, "metadata"));
	put_identity(identity, json_get(fields, "display_id"), json_get(fields, "update"));
}

void
displays_put_loss(struct buf *members, const struct stream *stream, struct worker_call *worker_call,
                  struct buf *why)
{
	json_put_bool(members, "ok", false);
	json_open(members, "error", '{');
	if (worker_call->size > worker_call->text.len) {
		frame_put_too_large(members, worker_call->size, stream->frame_cap);
	} else {
		error_put(members, ERROR_LIMIT, buf_string(why), why->len);
		envelope_scan(&worker_call->envelope, worker_call->text.data,
		              worker_call->text.len);
	}
	json_close(members, '}');
}

/* A dropped display keeps its id, so that later updates find their place. */
static void
put_lost_display(struct buf *members, struct buf *identity, const struct stream *stream,
                 struct worker_call *worker_call, struct buf *why)
{
	displays_put_loss(members, stream, worker_call, why);

	struct json *id = envelope_parse(&worker_call->envelope, ENVELOPE_DISPLAY_ID);
	struct json *update = envelope_parse(&worker_call->envelope, ENVELOPE_UPDATE);

	put_identity(identity, id, update);
	json_free(id);
	json_free(update);
}

static void
take_worker_call(const struct destination *to, struct worker_call *worker_call)
{
	struct buf members = {0}, identity = {0}, why = {0};
	struct json *fields = worker_call_parse(worker_call, &why);
	bool is_display = worker_call->kind == WORKER_CALL_DISPLAY;

	if (!is_display)
		json_put_bool(&members, "wait", json_bool(json_get(fields, "wait"), false));
	else if (fields)
		put_display(&members, &identity, fields);
	else
		put_lost_display(&members, &identity, to->stream, worker_call, &why);
	if (identity.len > 0)
		json_put_raw(&members, NULL, identity.data, identity.len);
	if (to->run)
		history_note_display(to->run, is_display ? &members : NULL, &identity);
	if (json_type(json_get(fields, "parent")) == JSON_OBJECT)
		json_put_member(&members, json_get(fields, "parent"));
	json_free(fields);
	worker_drain(to->worker);
	stream_publish(to->stream, is_display ? ENTRY_DISPLAY : ENTRY_CLEAR_OUTPUT, members.data,
	               members.len);
	stream_acknowledge(to->stream, worker_call);
	buf_free(&members);
	buf_free(&identity);
	buf_free(&why);
}

REGISTER(display, questions_register_output(WORKER_CALL_DISPLAY, take_worker_call));
REGISTER(clear_output, questions_register_output(WORKER_CALL_CLEAR_OUTPUT, take_worker_call));
