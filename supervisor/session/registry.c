#include "supervisor/session/registry.h"

#include <inttypes.h>
#include <search.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/random.h"
#include "protocol/json_write.h"
#include "supervisor/session/catalog.h"
#include "supervisor/session/request_type.h"

struct session_list sessions = TAILQ_HEAD_INITIALIZER(sessions);

static void *by_name;
static LIST_HEAD(, reservation) reservations;
static size_t registered, reserved;

void
registry_add(struct session *session)
{
	if (!tsearch(session, &by_name, compare_string_keys))
		fatal("out of memory");
	TAILQ_INSERT_TAIL(&sessions, session, entry);
	session->is_registered = true;
	registered++;
}

void
registry_remove(struct session *session)
{
	if (!session->is_registered)
		return;
	tdelete(session, &by_name, compare_string_keys);
	TAILQ_REMOVE(&sessions, session, entry);
	session->is_registered = false;
	registered--;
}

struct session *
registry_find(const char *name)
{
	struct session **found = tfind(&name, &by_name, compare_string_keys);

	return found ? *found : NULL;
}

size_t
registry_count(void)
{
	return registered;
}

char *
registry_invent_name(void)
{
	char name[] = "s-0123456789ab";

	do
		random_hex(name + 2, sizeof(name) - 2);
	while (registry_find(name));
	return xstrdup(name);
}

void
registry_reserve(struct reservation *reservation, const char *name)
{
	*reservation = (struct reservation){.name = name, .is_active = true};
	LIST_INSERT_HEAD(&reservations, reservation, entry);
	reserved++;
}

void
registry_unreserve(struct reservation *reservation)
{
	if (!reservation->is_active)
		return;
	reservation->is_active = false;
	LIST_REMOVE(reservation, entry);
	reserved--;
}

static bool
is_reserved(const char *name)
{
	const struct reservation *reservation;

	LIST_FOREACH (reservation, &reservations, entry)
		if (reservation->name && strcmp(reservation->name, name) == 0)
			return true;
	return false;
}

enum error_code
registry_check_room(const char *name, bool must_be_unused, struct buf *why)
{
	size_t count = registered + reserved;

	if (name && (registry_find(name) || (must_be_unused && catalog_find(name)))) {
		buf_printf(why, "there is a session \"%s\" already", name);
		return ERROR_EXISTS;
	}
	if (name && is_reserved(name)) {
		buf_printf(why, "a fork is being made with the name \"%s\"", name);
		return ERROR_EXISTS;
	}
	if (count < (size_t)settings.max_sessions)
		return ERROR_NONE;
	buf_printf(why, "there are %zu sessions, and max_sessions is %" PRId64 "%s", count,
	           settings.max_sessions, SEE_RUNBOOK("too-many-sessions"));
	return ERROR_LIMIT;
}

bool
registry_has_room(struct request *request, const char *name, bool must_be_unused)
{
	struct buf why = {0};
	enum error_code code = registry_check_room(name, must_be_unused, &why);

	if (code)
		request_fail(request, code, "%s", buf_string(&why));
	buf_free(&why);
	return !code;
}

static void
begin_row(struct buf *out, const char *name, const char *kernel, const char *state,
          int64_t generation, int64_t rss_kb, pid_t pid)
{
	json_open(out, NULL, '{');
	json_put_string(out, "session", name);
	json_put_string(out, "kernel", kernel);
	json_put_string(out, "state", state);
	json_put_integer(out, "generation", generation);
	json_put_integer(out, "rss_kb", rss_kb);
	if (pid)
		json_put_integer(out, "pid", pid);
	else
		json_put_null(out, "pid");
}

static void
put_live(struct buf *out, const struct session *session)
{
	struct session_status status = {.state = "starting"};

	if (session->ops->get_status)
		session->ops->get_status(session, &status);
	if (status.is_closed)
		return;
	if (session->prepared && request_is(session->prepared, REQUEST_CELL))
		status.state = "busy";
	begin_row(out, session->name, session->options.kernel,
	          session->established ? status.state : "starting", session->generation,
	          status.rss_kb, status.pid);
	/* A supervisor needs these to adopt the session. */
	if (settings.is_durable && session->is_named) {
		json_put_integer(out, "epoch", session->epoch);
		json_put_raw(out, "options", session->options.stored,
		             strlen(session->options.stored));
	}
	json_close(out, '}');
}

static void
put_stopped(const char *name, const char *options, void *out)
{
	if (registry_find(name))
		return;
	struct json *parsed = json_try(options, strlen(options));

	begin_row(out, name, json_string(json_get(parsed, "kernel")) ?: DEFAULT_KERNEL, "stopped",
	          0, 0, 0);
	json_close(out, '}');
	json_free(parsed);
}

void
registry_put_rows(struct buf *out, const char *key)
{
	const struct session *session;

	json_open(out, key, '[');
	TAILQ_FOREACH (session, &sessions, entry)
		put_live(out, session);
	catalog_visit(put_stopped, out);
	json_close(out, ']');
}
