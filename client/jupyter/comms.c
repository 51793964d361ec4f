#include "client/jupyter/comms.h"

#include <search.h>
#include <string.h>

#include "client/jupyter/contents.h"
#include "client/jupyter/kernel.h"
#include "common/alloc.h"
#include "common/base64.h"
#include "common/log.h"
#include "protocol/json_write.h"

#define MAX_PASSED 256

struct comm {
	char *id; /* first, so that a pointer to an id can be a search key */
	char *target;
};

struct passed_message {
	LIST_ENTRY(passed_message) entry;
	int64_t id;
	struct request *request; /* NULL for a `sync` */
};

static const struct action {
	const char *type, *name; /* in Jupyter's protocol, and in Cellar's */
} actions[] = {{"comm_open", "open"}, {"comm_msg", "message"}, {"comm_close", "close"}};

#define OPEN (&actions[0])
#define CLOSE (&actions[2])

static struct comm *
find(const struct comms *comms, const char *id)
{
	struct comm **found = tfind(&id, &comms->open, compare_string_keys);

	return found ? *found : NULL;
}

static void
free_comm(void *node)
{
	struct comm *comm = node;

	free(comm->id);
	free(comm->target);
	free(comm);
}

/* `fields` are those of a message's content, or of a frame. */
static void
note(struct comms *comms, const struct action *action, const struct json *fields)
{
	struct comm *comm = find(comms, text_of(fields, "comm_id"));

	if (comm && action == CLOSE) {
		tdelete(comm, &comms->open, compare_string_keys);
		free_comm(comm);
	} else if (!comm && action == OPEN) {
		comm = xcalloc(1, sizeof(*comm));
		*comm = (struct comm){xstrdup(text_of(fields, "comm_id")),
		                      xstrdup(text_of(fields, "target_name"))};
		if (!tsearch(comm, &comms->open, compare_string_keys))
			fatal("out of memory");
		comms->were_used = true;
	}
}

struct visit {
	void (*call)(const struct comm *comm, void *context);
	void *context;
};

static void
visit_node(const void *node, VISIT order, void *context)
{
	const struct visit *visit = context;

	if (order == postorder || order == leaf)
		visit->call(*(struct comm *const *)node, visit->context);
}

static void
for_each(const struct comms *comms, void (*call)(const struct comm *, void *), void *context)
{
	twalk_r(comms->open, visit_node, &(struct visit){call, context});
}

static const struct action *
action_of(const struct request *request)
{
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (strcmp(actions[i].type, request->message.type) == 0)
			return &actions[i];
	return NULL;
}

static void
publish_closing(struct channels *channels, const char *parent, const char *id)
{
	struct buf *out = channels_begin(channels);

	json_put_string(out, "comm_id", id);
	put_object(out, "data", NULL);
	channels_publish(channels, parent, CLOSE->type);
}

static struct buf *
begin_comm(struct kernel *kernel, const char *action)
{
	struct buf *out = session_begin(&kernel->session, "comm");

	json_put_string(out, "action", action);
	json_put_seconds(out, "timeout", kernel->session.timeout);
	return out;
}

static void
pass_on(struct kernel *kernel, struct request *request)
{
	struct passed_message *passed = xcalloc(1, sizeof(*passed));

	*passed = (struct passed_message){.id = connection_send(&kernel->session.connection),
	                                  .request = request};
	LIST_INSERT_HEAD(&kernel->comms.passed, passed, entry);
	kernel->comms.passed_count++;
}

static void
put_message(struct buf *out, const struct request *request)
{
	const struct message *message = &request->message;

	json_put_string(out, "comm_id", text_of(message->content, "comm_id"));
	if (*text_of(message->content, "target_name"))
		json_put_value(out, "target_name", json_get(message->content, "target_name"));
	put_object(out, "data", json_get(message->content, "data"));
	put_object(out, "metadata", message->metadata);
	json_put_raw(out, "parent", request->parent, strlen(request->parent));
	json_open(out, "buffers", '[');
	for (size_t i = 0; i < message->buffer_count; i++)
		json_put_base64(out, NULL, message->buffers[i].data, message->buffers[i].len);
	json_close(out, ']');
}

bool
comms_serve(struct kernel *kernel, struct request *request)
{
	const struct action *action = action_of(request);

	if (!action)
		return false;
	if (request->message.content && kernel_has_ipython(kernel)) {
		note(&kernel->comms, action, request->message.content);
		put_message(begin_comm(kernel, action->name), request);
		pass_on(kernel, request);
		return true;
	}
	if (!request->message.content) {
		notify("a widget's message is lost: %s", buf_string(&request->fault));
		output_show_notices(kernel, kernel_last_cell(kernel));
	} else if (action == OPEN) {
		/* There are no targets, and the specification has such a comm closed at once. */
		publish_closing(kernel->channels, request->parent,
		                text_of(request->message.content, "comm_id"));
	}
	kernel_finish(kernel, request);
	return true;
}

bool
comms_may_overtake(const struct kernel *kernel, const struct request *request)
{
	const struct action *action = action_of(request);

	/* A cell that is queued may register the target. */
	if (action == OPEN)
		return kernel->queued == 0;
	return action && find(&kernel->comms, text_of(request->message.content, "comm_id"));
}

bool
comms_are_congested(const struct comms *comms)
{
	return comms->passed_count >= MAX_PASSED;
}

struct listing {
	struct buf *out;
	const char *target; /* NULL for all */
};

static void
put_info(const struct comm *comm, void *context)
{
	const struct listing *listing = context;

	if (listing->target && strcmp(listing->target, comm->target) != 0)
		return;
	json_open(listing->out, comm->id, '{');
	json_put_string(listing->out, "target_name", comm->target);
	json_close(listing->out, '}');
}

void
serve_comm_info(struct kernel *kernel, struct request *request)
{
	struct buf *out = channels_begin(kernel->channels);

	put_status(out, NULL);
	json_open(out, "comms", '{');
	for_each(
	    &kernel->comms, put_info,
	    &(struct listing){out, json_string(json_get(request->message.content, "target_name"))});
	json_close(out, '}');
	channels_reply(kernel->channels, request);
}

void
comms_publish_frame(struct kernel *kernel, const char *parent, const struct json *frame)
{
	const struct action *action = actions;

	while (!json_equals(json_get(frame, "action"), action->name))
		if (++action == actions + COUNT_OF(actions))
			return;
	if (action == CLOSE && !find(&kernel->comms, text_of(frame, "comm_id")))
		return;
	note(&kernel->comms, action, frame);

	struct buf *out = channels_begin(kernel->channels);

	json_put_string(out, "comm_id", text_of(frame, "comm_id"));
	if (action == OPEN)
		json_put_string(out, "target_name", text_of(frame, "target_name"));
	put_object(out, "data", json_get(frame, "data"));
	channels_set_metadata(kernel->channels, json_get(frame, "metadata"));
	JSON_FOREACH (text, json_get(frame, "buffers"))
		if (!base64_decode(channels_add_buffer(kernel->channels), json_string(text) ?: "",
		                   json_length(text), BASE64_EXACT_PADDING))
			log_warning("a comm's buffer is not base64");
	channels_publish(kernel->channels, parent, action->type);
}

static void
put_id(const struct comm *comm, void *context)
{
	json_put_string(context, NULL, comm->id);
}

bool
comms_begin_sync(struct kernel *kernel)
{
	if (!kernel->comms.were_used || !kernel_has_ipython(kernel))
		return false;
	struct buf *out = begin_comm(kernel, "sync");

	json_open(out, "data", '{');
	json_open(out, "comms", '[');
	for_each(&kernel->comms, put_id, out);
	json_close(out, ']');
	json_close(out, '}');
	return true;
}

static void
finish(struct kernel *kernel, struct passed_message *passed)
{
	LIST_REMOVE(passed, entry);
	if (--kernel->comms.passed_count == 0 && !kernel->is_waiting)
		kernel->interrupter = (struct interrupter){0};
	if (passed->request)
		kernel_finish(kernel, passed->request);
	free(passed);
}

/* A page shows nothing under a comm's message, so a failure goes under the last cell. */
static void
report_failure(struct kernel *kernel, const struct json *response)
{
	bool is_fatal = has_error_code(response, ERROR_KERNEL_DIED) ||
	                has_error_code(response, ERROR_OUT_OF_MEMORY) ||
	                error_mentions_lost_variables(response);

	notify("a widget's message failed: %s%s", text_of(response_error(response), "message"),
	       is_fatal && kernel->session.protection != PROTECTION_OFF
	           ? "; %undo brings back those from before the last cell"
	           : "");
	output_show_notices(kernel, kernel_last_cell(kernel));
	if (is_fatal && comms_begin_sync(kernel))
		pass_on(kernel, NULL);
}

bool
comms_take_frame(struct kernel *kernel, struct json *frame)
{
	struct passed_message *passed;

	LIST_FOREACH (passed, &kernel->comms.passed, entry)
		if (json_integer(json_get(frame, "id"), -1) == passed->id)
			break;
	if (!passed)
		return false;
	if (!json_equals(json_get(frame, "type"), "response")) {
		output_publish_frame(
		    kernel, passed->request ? passed->request->parent : kernel_last_cell(kernel),
		    frame);
	} else {
		if (response_error(frame) && passed->request &&
		    !has_error_code(frame, ERROR_ABORTED))
			report_failure(kernel, frame);
		finish(kernel, passed);
	}
	json_free(frame);
	return true;
}

static void
close_comm(const struct comm *comm, void *context)
{
	struct kernel *kernel = context;

	publish_closing(kernel->channels, kernel_last_cell(kernel), comm->id);
}

void
comms_close_all(struct kernel *kernel)
{
	struct comms *comms = &kernel->comms;

	for (struct passed_message *passed, *next = LIST_FIRST(&comms->passed); (passed = next);) {
		next = LIST_NEXT(passed, entry);
		finish(kernel, passed);
	}
	if (!kernel->is_exiting)
		for_each(comms, close_comm, kernel);
	tdestroy(comms->open, free_comm);
	*comms = (struct comms){0};
}
