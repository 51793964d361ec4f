#include "supervisor/daemon/dispatch.h"

#include "common/log.h"
#include "protocol/worker_call.h"
#include "supervisor/base/counts.h"
#include "supervisor/daemon/daemon.h"
#include "supervisor/net/call.h"
#include "supervisor/permissions/approvals.h"
#include "supervisor/reports.h"
#include "supervisor/session/handlers.h"
#include "supervisor/session/open.h"
#include <string.h>

/* What is not listed for a role is refused. */
static const struct route {
	void (*handle)(struct request *request);
	enum role permitted;
	bool queues; /* it may be held for as long as a cell runs */
} routes[REQUEST_TYPES] = {
    [REQUEST_HELLO] = {handle_hello, ROLE_CLIENT | ROLE_ADMIN, false},
    [REQUEST_OPEN] = {open_handle, ROLE_CLIENT, true},
    [REQUEST_EXECUTE] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_INSPECT] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_COMPLETE] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_DESCRIBE] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_IS_COMPLETE] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_INTERRUPT] = {handle_for_session, ROLE_CLIENT, false},
    [REQUEST_RESTART] = {handle_for_session, ROLE_CLIENT, false},
    [REQUEST_CLOSE] = {handle_for_session, ROLE_CLIENT, false},
    [REQUEST_SESSIONS] = {handle_sessions, ROLE_CLIENT, false},
    [REQUEST_ATTACH] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_CANCEL] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_RUNS] = {handle_for_session, ROLE_CLIENT, false},
    [REQUEST_SNAPSHOT] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_RESTORE] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_UNDO] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_FORK] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_DROP] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_CHECKPOINT] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_CHECKPOINTS] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_HISTORY] = {handle_for_session, ROLE_CLIENT, false},
    [REQUEST_TOOL] = {handle_for_session, ROLE_CLIENT, true},
    [REQUEST_APPROVALS] = {handle_approvals, ROLE_ADMIN, false},
    [REQUEST_APPROVE] = {handle_verdict, ROLE_ADMIN, false},
    [REQUEST_DENY] = {handle_verdict, ROLE_ADMIN, false},
    [REQUEST_STATUS] = {handle_status, ROLE_ADMIN, false},
    [REQUEST_RELOAD] = {handle_reload, ROLE_ADMIN, false},
    [REQUEST_SHUTDOWN] = {handle_shutdown, ROLE_ADMIN, false},
};

static void
forbid(struct request *request)
{
	const struct connection *connection = request->connection;
	const char *type = request_type_name(request->type);
	const char *socket = connection->role == ROLE_ADMIN ? "admin" : "client";

	log_warning("refused %s on the %s socket, from pid %d" SEE_RUNBOOK("socket-forbidden"),
	            type, socket, connection->peer);
	request_fail(request, ERROR_FORBIDDEN, "%s is not permitted on the %s socket", type,
	             socket);
}

static void
route(struct request *request, struct buf *why)
{
	const struct route *route = &routes[request->type];

	if (!(route->permitted & request->connection->role))
		forbid(request);
	else if (!request_check(request->frame, request->type, why))
		request_fail(request, ERROR_BAD_REQUEST, "%s", buf_string(why));
	else if (service_is_stopping() && request->type != REQUEST_SHUTDOWN)
		request_fail(request, ERROR_SHUTTING_DOWN, "the supervisor is shutting down");
	else if (route->queues && request->connection->refusing)
		request_fail_crowded(request);
	else
		route->handle(request);
}

/* Works on a line that could not be parsed, too. Returns whether the line is an answer. */
static bool
fail_answered_call(struct connection *connection, const struct line *line)
{
	struct json *type = envelope_parse(line->envelope, ENVELOPE_TYPE);
	struct json *call = envelope_parse(line->envelope, ENVELOPE_CALL);
	bool is_answer = json_equals(type, request_type_name(REQUEST_INPUT_RESPONSE)) ||
	                 json_equals(type, request_type_name(REQUEST_HOST_RESPONSE));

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

/* A host function's result is data, and may be much bulkier than any request. */
static const struct json_rules *
rules_for(const struct line *line)
{
	static const struct json_rules for_request = {.max_values = MAX_REQUEST_VALUES};
	static const char *const result[] = {"result", NULL};
	static const struct json_rules for_result = {MAX_REQUEST_VALUES, .allow_nan = true,
	                                             .opaque = result,
	                                             .max_opaque_values = MAX_WORKER_CALL_VALUES};

	return strcmp(buf_string(&line->envelope->values[ENVELOPE_TYPE]), "\"host_response\"") == 0
	           ? &for_result
	           : &for_request;
}

void
dispatch_line(struct connection *connection, const struct line *line)
{
	enum request_type type = REQUEST_TYPES;
	struct buf why = {0};

	if (!line->text) {
		refuse_oversized(connection, line);
		return;
	}
	const char *id = envelope_id(line->envelope);
	struct json *frame = json_parse(line->text, line->len, rules_for(line), &why);
	enum error_code code = frame ? request_identify(frame, &type, &why) : ERROR_BAD_REQUEST;

	if (!code && request_is_answer(type) && request_check(frame, type, &why)) {
		call_answer(connection, json_integer(json_get(frame, "call"), 0), frame);
		json_free(frame);
		return;
	}
	if (!code && (request_is_answer(type) || !check_id(id, &why)))
		code = ERROR_BAD_REQUEST;

	struct request *request = request_new(connection, id, frame, line->len);
	request->type = type;
	if (code) {
		request_fail(request, code, "%s", buf_string(&why));
		fail_answered_call(connection, line);
	} else {
		route(request, &why);
	}
	buf_free(&why);
}
