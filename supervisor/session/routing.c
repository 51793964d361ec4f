#include "supervisor/session/routing.h"

#include "common/alloc.h"
#include "common/random.h"
#include "protocol/json_write.h"
#include "supervisor/session/attachments.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"

struct checking {
	TAILQ_ENTRY(checking) entry;
	struct session *session;
	const struct slow_check *check;
	int64_t client; /* the `serial` of the request's connection */
};

/* The checks that are in order. Each client's first is running, and its others wait. */
static TAILQ_HEAD(, checking) ordered_checks = TAILQ_HEAD_INITIALIZER(ordered_checks);

static bool is_shutting_down;

void
session_fail_missing(struct request *request)
{
	const char *name = request_string(request, "session");

	request_fail(request, ERROR_NO_SESSION,
	             catalog_may_have(name) ? "the session \"%s\" is stopped; open it first"
	                                    : "there is no session \"%s\"",
	             name);
}

void
session_route(struct request *request)
{
	const struct request_type *type = request->type;

	if (type->handle) {
		type->handle(request);
		return;
	}

	struct session *session = registry_find(request_string(request, "session"));

	if (session)
		session_submit(session, request);
	else
		(type->without_session ?: session_fail_missing)(request);
}

static bool
waits_to_be_kept(const struct session *session)
{
	const struct request *request = session->prepared;

	if (request_is(request, REQUEST_CLOSES) && request_flag(request, "keep"))
		return true;
	TAILQ_FOREACH (request, &session->deferred, entry)
		if (request_is(request, REQUEST_CLOSES) && request_flag(request, "keep"))
			return true;
	return false;
}

static bool
has_deferred_restart(const struct session *session)
{
	const struct request *request;

	TAILQ_FOREACH (request, &session->deferred, entry)
		if (request_is(request, REQUEST_RESTARTS))
			return true;
	return false;
}

static bool
may_overtake(const struct session *session, const struct request *request)
{
	/* With nothing running, or after a restart, an interrupt is meant for a later cell. */
	if (request_is(request, REQUEST_INTERRUPTS))
		return session->ops->is_busy(session) && !has_deferred_restart(session);
	if (!request_is(request, REQUEST_CLOSES) || !session->close_may_overtake)
		return false;
	if (request_flag(request, "keep"))
		return !session->established;
	/* The owner's disconnection must not overtake the owner's own `close` with `keep`. */
	return !request_is_internal(request) || !waits_to_be_kept(session);
}

void
session_submit(struct session *session, struct request *request)
{
	const struct request_type *type = request->type;

	if (attachments_is_stale(session, request))
		request_fail(request, ERROR_STALE_EPOCH, STALE_MESSAGE);
	else if (session->phase == SESSION_CLOSING ||
	         (session->phase == SESSION_PREPARING && !may_overtake(session, request)))
		TAILQ_INSERT_TAIL(&session->deferred, request, entry);
	else if (!type->check || type->check(session, request))
		session->ops->submit(session, request);
}

void
session_put_blank_cell_fields(struct buf *out, const struct json *present)
{
	static const char *const blanks[][2] = {
	    {"stdout", "\"\""},
	    {"stderr", "\"\""},
	    {"omitted", "{\"stdout\":0,\"stderr\":0}"},
	    {"result", "null"},
	    {"result_data", "null"},
	    {"error_lineno", "null"},
	    {"interrupted", "false"},
	    {"usage", "{\"wall_s\":0,\"cpu_s\":0,\"peak_rss_kb\":0}"},
	    {"guards", "[]"},
	};

	for (size_t i = 0; i < COUNT_OF(blanks); i++)
		if (!json_get(present, blanks[i][0]))
			json_put_raw(out, blanks[i][0], blanks[i][1], strlen(blanks[i][1]));
}

void
session_refuse(const struct session *session, struct request *request, enum error_code code,
               const char *message)
{
	char id[RUN_ID_SIZE];

	request_reject(request, code, message);
	code = request->pending_error;
	message = request->pending_message;

	struct buf *out = failure_begin(request);

	error_put(out, code, message, strlen(message));
	json_close(out, '}');
	if (request_is(request, REQUEST_CELL) && code != ERROR_NO_SESSION) {
		random_hex(id, sizeof(id));
		session_put_blank_cell_fields(out, NULL);
		json_put_integer(out, "exit_code", 1);
		json_put_string(out, "run", request_string(request, "run") ?: id);
		json_put_integer(out, "generation", session->generation);
	}
	response_end(request);
}

void
session_prepare(struct session *session, struct request *request, bool close_may_overtake)
{
	session->phase = SESSION_PREPARING;
	session->prepared = request;
	session->close_may_overtake = close_may_overtake;
}

struct request *
session_take_prepared(struct session *session)
{
	struct request *request = session->prepared;

	session->prepared = NULL;
	if (session->phase == SESSION_PREPARING)
		session->phase = SESSION_OPEN;
	return request;
}

/* An internal request is about one session, and must not reach a later session of that name. */
static void
resubmit(struct session *session, struct request *request)
{
	if (is_shutting_down)
		request_fail(request, ERROR_SHUTTING_DOWN, SHUTDOWN_MESSAGE);
	else if (session->phase != SESSION_ENDED)
		session_submit(session, request);
	else if (request_is_internal(request))
		request_succeed(request);
	else
		session_route(request);
}

void
session_resume(struct session *session)
{
	struct request_queue taken = TAILQ_HEAD_INITIALIZER(taken);
	struct request *request;

	TAILQ_CONCAT(&taken, &session->deferred, entry);
	while ((request = request_queue_take(&taken)))
		resubmit(session, request);
}

static void
run_check(void *context, struct forked_job_result *result)
{
	const struct checking *checking = context;

	checking->check->work(checking->session, checking->session->prepared, result);
}

static struct checking *
first_check_of(int64_t client)
{
	struct checking *checking;

	TAILQ_FOREACH (checking, &ordered_checks, entry)
		if (checking->client == client)
			break;
	return checking;
}

static void on_checked(void *context, struct forked_job_result *result);

static void
start_next_check(int64_t client)
{
	struct checking *next;

	while ((next = first_check_of(client)) && next->session->phase == SESSION_ENDED) {
		TAILQ_REMOVE(&ordered_checks, next, entry);
		session_release(next->session);
		free(next);
	}
	if (next && !next->session->check_job)
		next->session->check_job = forked_job_start(run_check, on_checked, next);
}

static void
on_checked(void *context, struct forked_job_result *result)
{
	struct checking *checking = context;
	struct session *session = checking->session;
	struct request *request = session_take_prepared(session);

	session->check_job = NULL;
	if (checking->check->is_in_order)
		TAILQ_REMOVE(&ordered_checks, checking, entry);
	if (request && checking->check->apply(session, request, result))
		session->ops->submit(session, request);
	session_resume(session);
	session_release(session);
	start_next_check(checking->client);
	free(checking);
}

void
session_check_in_job(struct session *session, struct request *request,
                     const struct slow_check *check)
{
	struct checking *checking = xcalloc(1, sizeof(*checking));

	*checking = (struct checking){
	    .session = session, .check = check, .client = request->connection->serial};
	session_retain(session);
	session_prepare(session, request, false);
	if (check->is_in_order) {
		TAILQ_INSERT_TAIL(&ordered_checks, checking, entry);
		start_next_check(checking->client);
	} else {
		session->check_job = forked_job_start(run_check, on_checked, checking);
	}
}

void
session_answer_waiting(struct session *session, enum error_code code, const char *message)
{
	struct request *request = session_take_prepared(session);

	if (request)
		session_refuse(session, request, code, message);
	session_resume(session);
}

void
sessions_shut_down(void)
{
	struct session *session;

	is_shutting_down = true;
	while ((session = TAILQ_FIRST(&sessions)))
		session->ops->end(session, ERROR_SHUTTING_DOWN, SHUTDOWN_MESSAGE);
}
