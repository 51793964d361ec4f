#include "supervisor/services/host_calls.h"

#include "common/alloc.h"
#include "common/spelling.h"
#include "protocol/json_write.h"
#include "supervisor/base/register.h"
#include "supervisor/local/questions.h"

struct host_wait {
	struct wait wait;
	struct call call;
	host_callback *done;
	void *context;
};

static void
conclude(struct host_wait *waiting, const struct json *result, const char *failure)
{
	call_cancel(&waiting->call);
	LIST_REMOVE(&waiting->wait, entry);
	waiting->done(waiting->context, result, failure);
	free(waiting);
}

static void
on_answer(struct call *call, const struct json *answer)
{
	conclude(CONTAINER_OF(call, struct host_wait, call), json_get(answer, "result"),
	         answer ? json_string(json_get(answer, "error"))
	                : "the client has gone, or its answer was malformed or over the frame cap");
}

static void
on_withdrawn(struct wait *wait)
{
	conclude(CONTAINER_OF(wait, struct host_wait, wait), NULL, "the cell has ended");
}

void
host_call(struct run *run, const struct buf *members, host_callback *done, void *context)
{
	struct host_wait *waiting = xcalloc(1, sizeof(*waiting));
	struct request *listener = stream_listener(&run->stream);

	*waiting =
	    (struct host_wait){.wait.withdraw = on_withdrawn, .done = done, .context = context};
	LIST_INSERT_HEAD(&run->waits, &waiting->wait, entry);
	if (!listener || !call_open(&waiting->call, listener->connection, on_answer)) {
		conclude(waiting, NULL, "no client is there to answer");
		return;
	}
	struct buf *out = frame_begin(listener, "host_call");

	json_put_integer(out, "call", waiting->call.number);
	json_put_raw(out, NULL, members->data, members->len);
	if (frame_size(listener) <= listener->frame_cap) {
		frame_end(listener);
		return;
	}
	char *failure = xasprintf("a call of %zu bytes is over the frame cap of %zu bytes",
	                          frame_size(listener), listener->frame_cap);
	frame_discard(listener);
	conclude(waiting, NULL, failure);
	free(failure);
}

void
host_answer_worker_call(void *worker_call, const struct json *result, const char *failure)
{
	struct buf text = {0};

	if (failure) {
		worker_call_fail(worker_call, "%s", failure);
		return;
	}
	json_put_value(&text, NULL, result);
	worker_call_answer(worker_call, text.data, text.len);
	buf_free(&text);
}

static bool
check_name(const struct strlist *names, const char *name, struct buf *why)
{
	struct spelling spelling = {.word = name};

	if (strlist_contains(names, name))
		return true;
	for (size_t i = 0; i < names->count; i++)
		spelling_offer(&spelling, names->items[i]);
	buf_printf(why, "there is no host function \"%.200s\"", name);
	spelling_suggest(&spelling, why);
	return false;
}

static void
put_or(struct buf *out, const char *key, const struct json *value, enum json_type type)
{
	if (json_written_type(value) == type)
		json_put_value(out, key, value);
	else
		json_put_raw(out, key, type == JSON_ARRAY ? "[]" : "{}", 2);
}

static void
take_worker_call(struct run *run, struct worker_call *worker_call)
{
	struct buf members = {0}, why = {0};
	struct json *fields = worker_call_parse(worker_call, &why);
	const char *name = json_string(json_get(fields, "name")) ?: "";

	if (fields && check_name(&run->session->base.options.host_functions, name, &why)) {
		json_put_string(&members, "name", name);
		put_or(&members, "args", json_get(fields, "args"), JSON_ARRAY);
		put_or(&members, "kwargs", json_get(fields, "kwargs"), JSON_OBJECT);
		host_call(run, &members, host_answer_worker_call, worker_call);
	} else {
		worker_call_fail(worker_call, "%s", buf_string(&why));
	}
	json_free(fields);
	buf_free(&members);
	buf_free(&why);
}

REGISTER(host_call, questions_register(WORKER_CALL_HOST_CALL, take_worker_call));
