#include "supervisor/daemon/dispatch.h"

#include <string.h>

#include "common/log.h"
#include "protocol/json_write.h"
#include "protocol/requests.h"
#include "protocol/worker_call.h"
#include "supervisor/base/counts.h"
#include "supervisor/daemon/daemon.h"
#include "supervisor/net/call.h"
#include "supervisor/session/request_type.h"
#include "supervisor/session/routing.h"

static void
forbid(struct request *request)
{
	const struct connection *connection = request->connection;
	const char *type = request->type->name;
	const char *socket = connection->role == ROLE_ADMIN ? "admin" : "client";

	log_warning("refused %s on the %s socket, from pid %d" SEE_RUNBOOK("socket-forbidden"),
	            type, socket, connection->peer);
	request_fail(request, ERROR_FORBIDDEN, "%s is not permitted on the %s socket", type,
	             socket);
}

static void
route(struct request *request, const struct request_schema *schema, struct buf *why)
{
	request->type = request_type_find(schema->name);
	if (!(request->type->roles & request->connection->role))
		forbid(request);
	else if (!request_check(request->frame, schema, why))
		request_fail(request, ERROR_BAD_REQUEST, "%s", buf_string(why));
	else if (daemon_is_stopping() && !request_is(request, REQUEST_WHILE_STOPPING))
		request_fail(request, ERROR_SHUTTING_DOWN, SHUTDOWN_MESSAGE);
	else if (request_is(request, REQUEST_MAY_WAIT) && request->connection->refusing)
		request_fail_crowded(request);
	else
		session_route(request);
}

/* If a bad line is an answer, fails its call and returns true. The line need not parse. */
static bool
fail_answered_call(struct connection *connection, const struct line *line)
{
	struct json *type = envelope_parse(line->envelope, ENVELOPE_TYPE);
	struct json *call = envelope_parse(line->envelope, ENVELOPE_CALL);
	const struct request_schema *schema = request_schema_find(json_string(type) ?: "");
	bool is_answer = schema && schema->is_answer;

	if (is_answer)
		call_answer(connection, json_integer(call, 0), NULL);
	json_free(type);
	json_free(call);
	return is_answer;
}

static void
refuse_oversized(struct connection *connection, const struct line *line)
{
	if (fail_answered_call(connection, line)) {
		counts.replaced_frames++;
		return;
	}
	struct request *request = request_new(connection, envelope_id(line->envelope), NULL, 0);
	struct buf *out = failure_begin(request);

	frame_put_too_large(out, line->len, connection->lines.cap);
	json_close(out, '}');
	response_end(request);
}

static bool
check_id(const char *id, struct buf *why)
{
	return id[0] != 'n' ||
	       fail(why, "a request needs an \"id\": a string or an integer of at most %d bytes",
	            MAX_ID_BYTES);
}

/* A host function's result and a comm's data may be much bulkier than any request. */
static const struct json_rules *
rules_for(const struct line *line)
{
	static const char *const result[] = {"result", NULL}, *const data[] = {"data", NULL};
	static const struct json_rules for_request = {.max_values = MAX_REQUEST_VALUES};
	static const struct json_rules for_result = {MAX_REQUEST_VALUES, .allow_nan = true,
	                                             .opaque = result,
	                                             .max_opaque_values = MAX_WORKER_CALL_VALUES};
	static const struct json_rules for_comm = {MAX_REQUEST_VALUES, .opaque = data,
	                                           .max_opaque_values = MAX_WORKER_CALL_VALUES};
	const char *type = buf_string(&line->envelope->values[ENVELOPE_TYPE]);

	return strcmp(type, "\"host_response\"") == 0 ? &for_result
	       : strcmp(type, "\"comm\"") == 0        ? &for_comm
	                                              : &for_request;
}

void
dispatch_line(struct connection *connection, const struct line *line)
{
	const struct request_schema *schema = NULL;
	struct buf why = {0};

	if (!line->text) {
		refuse_oversized(connection, line);
		return;
	}
	const char *id = envelope_id(line->envelope);
	struct json *frame = json_parse(line->text, line->len, rules_for(line), &why);
	enum error_code code = frame ? request_identify(frame, &schema, &why) : ERROR_BAD_REQUEST;

	if (!code && schema->is_answer && request_check(frame, schema, &why)) {
		call_answer(connection, json_integer(json_get(frame, "call"), 0), frame);
		json_free(frame);
		return;
	}
	if (!code && (schema->is_answer || !check_id(id, &why)))
		code = ERROR_BAD_REQUEST;

	struct request *request = request_new(connection, id, frame, line->len);

	if (code) {
		request_fail(request, code, "%s", buf_string(&why));
		fail_answered_call(connection, line);
	} else {
		route(request, schema, &why);
	}
	buf_free(&why);
}
