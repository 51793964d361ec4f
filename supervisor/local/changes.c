#include "supervisor/local/changes.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/local/lifecycle.h"
#include "supervisor/local/lost_folders.h"
#include "supervisor/local/response.h"
#include "supervisor/session/sharing.h"

/* Room in a frame for the guards, and the fields that all responses have. */
#define RESPONSE_MARGIN (64 * KIB)

struct asking {
	struct task task;
	struct local_session *session;
	struct request *request;
	struct tracker_call *call;
	bool is_merge;
};

static void
on_progress(void *context, const char *message)
{
	tracking_send_progress(((struct asking *)context)->request, message);
}

static void
on_done(void *context, const struct json *reply, struct fd_parcel *parcel UNUSED)
{
	struct asking *asking = context;
	struct local_session *session = asking->session;
	struct answer warnings = {0};

	if (reply_code(reply)) {
		request_fail(asking->request, reply_code(reply), "%s", reply_message(reply));
	} else {
		struct buf *out = response_begin(asking->request);

		tracking_take_reply(session, reply, out, &warnings);
		if (json_get(reply, "patch"))
			json_put_member(out, json_get(reply, "patch"));
		if (asking->is_merge && session->lineage.parent)
			json_put_string(out, "merged_into", session->lineage.parent->base.name);
		response_put_guards(out, &warnings);
		response_end(asking->request);
	}
	answer_free(&warnings);
	free(asking);
	lifecycle_end_task(session);
}

static void
abort_asking(struct task *task, enum error_code code, const char *message)
{
	struct asking *asking = CONTAINER_OF(task, struct asking, task);

	request_fail(asking->request, code, "%s%s", message,
	             asking->is_merge ? "; the merge may have taken place, whole" : "");
	tracker_call_abandon(asking->call);
	free(asking);
}

static void
interrupt_asking(struct task *task)
{
	struct local_session *session = CONTAINER_OF(task, struct asking, task)->session;

	abort_asking(task, ERROR_INTERRUPTED, "interrupted");
	lifecycle_end_task(session);
}

static struct task *
ask(struct local_session *session, struct request *request, struct buf *call, bool is_merge)
{
	static const struct tracker_events reading = {on_done, on_progress, .must_finish = false};
	static const struct tracker_events writing = {on_done, on_progress, .must_finish = true};
	struct asking *asking = xcalloc(1, sizeof(*asking));

	*asking = (struct asking){{.abort = abort_asking,
	                           .interrupt = is_merge ? NULL : interrupt_asking,
	                           .must_finish = is_merge},
	                          session,
	                          request,
	                          .is_merge = is_merge};
	asking->call = tracker_call(session->tracking.tracker, call, NULL,
	                            is_merge ? &writing : &reading, asking);
	return &asking->task;
}

static void
put_sharers(struct local_session *session, struct buf *call)
{
	struct session *other;

	json_open(call, "sharers", '[');
	FOREACH_SHARER (other, &session->base) {
		const struct local_session *sharer = local_session_of(other);

		if (sharer)
			json_put_integer(call, NULL, sharer->tracking.id);
	}
	json_close(call, ']');
}

struct task *
changes_start(struct local_session *session, struct request *request)
{
	struct buf call;

	if (!session->base.options.tracks_files && !session->lineage.is_isolated_fork) {
		request_fail(request, ERROR_UNSUPPORTED, NOT_TRACKED);
		return NULL;
	}
	tracking_begin_request(session, &call, "changes");
	json_put_bool(&call, "patch", request_flag(request, "patch"));
	if (request_flag(request, "shared"))
		put_sharers(session, &call);
	json_put_integer(&call, "max_bytes", (int64_t)(request->frame_cap - RESPONSE_MARGIN));
	return ask(session, request, &call, false);
}

static enum error_code
check_merge(const struct local_session *session, struct buf *why)
{
	const struct local_session *parent = session->lineage.parent;

	if (!session->lineage.is_isolated_fork) {
		fail(why,
		     "only an isolated fork can be merged; make one with `isolate` (--isolate)");
		return ERROR_BAD_REQUEST;
	}
	if (!parent) {
		fail(why, "the fork's parent has ended; take the fork's changes as a patch "
		          "(`cellar diff`)");
		return ERROR_NO_SESSION;
	}
	return lost_folders_check_unmoved(parent, why) && lost_folders_check_workspace(parent, why)
	           ? ERROR_NONE
	           : ERROR_STORAGE_FAILED;
}

struct task *
merge_start(struct local_session *session, struct request *request)
{
	struct local_session *parent = session->lineage.parent;
	struct buf call, why = {0};
	enum error_code code = check_merge(session, &why);

	if (code) {
		request_fail(request, code, "%s", buf_string(&why));
		buf_free(&why);
		return NULL;
	}
	/* The files may hold all that the fork has seen. */
	sharing_pass_taint(&parent->base, &session->base);
	tracking_introduce(parent);
	tracking_begin_request(session, &call, "merge");
	json_put_integer(&call, "parent", parent->tracking.id);
	tracking_put_restricted(parent, &call, "restricted", false);
	return ask(session, request, &call, true);
}
