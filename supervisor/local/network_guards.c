#include "supervisor/local/network_guards.h"

#include <string.h>

#include "protocol/json_write.h"
#include "supervisor/local/runs.h"

#define TOO_MANY "there were more such refusals than are shown; `cellar audit show` lists them"

bool
network_run_is_active(const struct run *run)
{
	/* A process runs for a moment before its keeper reports that. */
	return run->is_cell && !run_has_ended(run) && (run->state != RUN_QUEUED || run->process);
}

/* Appends a guard's members, unless `guards` has them. */
static bool
add_new(struct strlist *guards, const char *members)
{
	if (guards->count > MAX_NETWORK_GUARDS || strlist_contains(guards, members))
		return false;
	strlist_add(guards, guards->count < MAX_NETWORK_GUARDS
	                        ? members
	                        : "\"kind\":\"network\",\"message\":\"" TOO_MANY "\"");
	return true;
}

static void
add_to_run(struct run *run, const char *members)
{
	struct strlist *told = &run->network.guards;

	if (add_new(told, members))
		run_add_guard_members(run, told->items[told->count - 1]);
}

static const char *
format(struct buf *out, const char *message, const char *rule)
{
	json_put_string(out, "kind", "network");
	json_put_text(out, "message", message, strnlen(message, MAX_GUARD_CHARS));
	if (rule) {
		json_open(out, "remedy", '{');
		json_open(out, "allow_hosts", '[');
		json_put_string(out, NULL, rule);
		buf_add_string(out, "]}");
	}
	return buf_string(out);
}

void
network_guard_run(struct run *run, const char *message, const char *rule)
{
	struct buf members = {0};

	add_to_run(run, format(&members, message, rule));
	buf_free(&members);
}

bool
network_guard_active(struct local_session *session, const char *message, const char *rule)
{
	bool has_any = false;
	struct run *run;

	RUNS_FOREACH (run, session)
		if (network_run_is_active(run)) {
			network_guard_run(run, message, rule);
			has_any = true;
		}
	return has_any;
}

void
network_guard_next(struct local_session *session, const char *message, const char *rule)
{
	struct buf members = {0};

	add_new(&session->network_guards, format(&members, message, rule));
	buf_free(&members);
}

void
network_guard_kept(struct run *run)
{
	struct strlist *kept = &run->session->network_guards;

	for (size_t i = 0; i < kept->count; i++)
		add_to_run(run, kept->items[i]);
	strlist_free(kept);
}
