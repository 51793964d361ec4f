#include "supervisor/services/document_calls.h"

#include "common/alloc.h"
#include "protocol/json_write.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/base/register.h"
#include "supervisor/kernel/worker_call.h"
#include "supervisor/local/questions.h"
#include "supervisor/local/run.h"
#include "supervisor/services/host_calls.h"
#include "supervisor/session/documents.h"
#include "supervisor/session/options.h"

/* Lookups of one cell, so that the cell cannot keep others waiting. Each lookup is a process. */
#define MAX_LOOKUPS_AT_ONCE 2

struct lookup {
	struct wait wait;
	struct run *run; /* NULL once the run has ended */
	struct worker_call *worker_call;
	struct buf request;
	char *library;
	struct helper_call *helper_call; /* NULL while the lookup is queued */
};

static void start_next(struct run *run);

static void
destroy(struct lookup *lookup)
{
	buf_free(&lookup->request);
	free(lookup->library);
	free(lookup);
}

static void
on_withdrawn(struct wait *wait)
{
	struct lookup *lookup = CONTAINER_OF(wait, struct lookup, wait);

	LIST_REMOVE(wait, entry);
	worker_call_fail(lookup->worker_call, "the cell has ended");
	lookup->run = NULL;
	if (lookup->helper_call)
		helper_call_cancel(lookup->helper_call);
	else
		destroy(lookup);
}

static void
on_reply(void *context, const struct json *reply)
{
	struct lookup *lookup = context;

	if (lookup->run) {
		LIST_REMOVE(&lookup->wait, entry);
		host_answer_worker_call(lookup->worker_call, json_get(reply, "result"),
		                        reply_code(reply) ? reply_message(reply) : NULL);
		start_next(lookup->run);
	}
	destroy(lookup);
}

static void
start_next(struct run *run)
{
	struct lookup *oldest = NULL;
	struct wait *wait;
	size_t running = 0;

	LIST_FOREACH (wait, &run->waits, entry) {
		if (wait->withdraw != on_withdrawn)
			continue;
		if (CONTAINER_OF(wait, struct lookup, wait)->helper_call)
			running++;
		else
			oldest = CONTAINER_OF(wait, struct lookup, wait);
	}
	if (oldest && running < MAX_LOOKUPS_AT_ONCE)
		oldest->helper_call = helper_call_start(
		    &(struct helper_call_plan){"library", oldest->library, ERROR_STORAGE_FAILED,
		                               on_reply, .context = oldest},
		    &oldest->request);
}

static bool
is_op(const struct json *fields, const char *name)
{
	return json_equals(json_get(fields, "op"), name);
}

static bool
ask_library(struct run *run, struct worker_call *worker_call, const struct json *fields,
            struct buf *why)
{
	static const char *const passed[] = {"op", "query", "limit", "after"};

	if (!is_op(fields, "search") && !is_op(fields, "list"))
		return fail(why, "a cell can only search and list the library");
	char *library = documents_library(why);
	if (!library)
		return false;
	struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	*lookup = (struct lookup){{.withdraw = on_withdrawn}, run, worker_call, .library = library};
	json_open(&lookup->request, NULL, '{');
	for (size_t i = 0; i < COUNT_OF(passed); i++)
		json_put_value(&lookup->request, passed[i], json_get(fields, passed[i]));
	json_put_string(&lookup->request, "filter", run->session->base.options.documents.filter);
	json_close(&lookup->request, '}');
	LIST_INSERT_HEAD(&run->waits, &lookup->wait, entry);
	start_next(run);
	return true;
}

bool
documents_compose_call(const struct json *fields, struct buf *members, struct buf *why)
{
	static const struct {
		const char *op, *name, *arguments[2];
	} calls[] = {
	    {"list", "documents.list", {NULL}},
	    {"search", "documents.search", {"query", "limit"}},
	    {"read", "documents.read", {"id", "name"}},
	};

	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		if (!is_op(fields, calls[i].op))
			continue;
		json_put_string(members, "name", calls[i].name);
		json_open(members, "args", '[');
		for (size_t n = 0; n < COUNT_OF(calls[i].arguments) && calls[i].arguments[n]; n++)
			json_put_value(members, NULL, json_get(fields, calls[i].arguments[n]));
		json_close(members, ']');
		json_put_raw(members, "kwargs", "{}", 2);
		return true;
	}
	return fail(why, "there is no such call for documents");
}

static bool
ask_client(struct run *run, struct worker_call *worker_call, const struct json *fields,
           struct buf *why)
{
	struct buf members = {0};
	bool ok = documents_compose_call(fields, &members, why);

	if (ok)
		host_call(run, &members, host_answer_worker_call, worker_call);
	buf_free(&members);
	return ok;
}

static void
take_worker_call(struct run *run, struct worker_call *worker_call)
{
	const struct session_options *options = &run->session->base.options;
	struct buf why = {0};
	struct json *fields = worker_call_parse(worker_call, &why);

	if (!options->launch.has_documents)
		worker_call_fail(worker_call, "this session was opened without documents");
	else if (!fields || !(options->documents.filter ? ask_library : ask_client)(
	                        run, worker_call, fields, &why))
		worker_call_fail(worker_call, "%s", buf_string(&why));
	json_free(fields);
	buf_free(&why);
}

REGISTER(documents, questions_register(WORKER_CALL_DOCUMENTS, take_worker_call));
