#include "supervisor/session/listing.h"

#include <string.h>

#include "common/proctree.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/catalog.h"

static const char *
public_state(const struct session *session)
{
	if (!session->established)
		return "starting";
	if (session->relay)
		return session->relay->ordered > 0 ? "busy" : "idle";
	if (session->run || session->task)
		return "busy";
	return session->state == SESSION_IDLE || session->state == SESSION_DOWN ? "idle"
	                                                                        : "starting";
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
	pid_t pid = session->worker ? worker_pid(session->worker) : 0;
	int64_t rss_kb = session->relay ? session->relay->rss_kb : 0;
	struct process process;

	if (pid && process_read(pid, &process))
		rss_kb = (int64_t)process.resident_kb;
	begin_row(out, session->name, session->options.kernel, public_state(session),
	          session->generation, rss_kb, pid);
	/* What a supervisor needs, to adopt it. */
	if (settings.is_durable && session->is_named) {
		json_put_integer(out, "epoch", session->epoch);
		json_put_raw(out, "options", session->options.opening,
		             strlen(session->options.opening));
	}
	json_close(out, '}');
}

static void
put_stopped(const char *name, const char *options, void *out)
{
	if (session_find(name))
		return;
	struct json *parsed = json_try(options, strlen(options));

	begin_row(out, name, json_string(json_get(parsed, "kernel")) ?: DEFAULT_KERNEL, "stopped",
	          0, 0, 0);
	json_close(out, '}');
	json_free(parsed);
}

void
listing_put(struct buf *out, const char *key)
{
	const struct session *session;

	json_open(out, key, '[');
	TAILQ_FOREACH (session, &sessions, entry)
		put_live(out, session);
	catalog_visit(put_stopped, out);
	json_close(out, ']');
}
