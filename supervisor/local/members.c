#include "supervisor/local/members.h"

#include "protocol/json_write.h"
#include "supervisor/local/network_guards.h"
#include "supervisor/session/registry.h"

static bool
is_member(const struct local_session *session, const struct proxy *proxy)
{
	const struct worker *worker;

	if (!session || session->base.options.launch.hosts.count == 0)
		return false;
	WORKERS_FOREACH (worker, &session->limits)
		if (worker_proxy(worker) == proxy)
			return true;
	return worker_proxy(session->worker) == proxy;
}

struct local_session *
members_next(const struct proxy *proxy, const struct local_session *after)
{
	struct session *next = after ? TAILQ_NEXT(&after->base, entry) : TAILQ_FIRST(&sessions);

	while (next && !is_member(local_session_of(next), proxy))
		next = TAILQ_NEXT(next, entry);
	return local_session_of(next);
}

struct local_session *
members_likeliest(const struct proxy *proxy)
{
	struct local_session *session, *best = NULL;

	MEMBERS_FOREACH (session, proxy) {
		if (session->run)
			return session;
		if (!best || (session->background_runs > 0 || !LIST_EMPTY(&session->processes)))
			best = session;
	}
	return best;
}

void
members_guard(const struct proxy *proxy, const char *message, const char *rule)
{
	struct local_session *session;
	bool is_told = false;

	MEMBERS_FOREACH (session, proxy)
		is_told |= network_guard_active(session, message, rule);
	MEMBERS_FOREACH (session, proxy)
		if (!is_told)
			network_guard_next(session, message, rule);
}

/* Of the rules that cover the target, a host's own comes before a wildcard. */
static void
find_approved(const struct strlist *rules, const struct endpoint *target, struct endpoint *found)
{
	struct endpoint rule;

	for (size_t i = 0; i < rules->count; i++)
		if (host_rule_parse(rules->items[i], &rule) && host_rule_matches(&rule, target) &&
		    (!found->host[0] || rule.host[0] != '*'))
			*found = rule;
}

void
members_put_standing(struct buf *out, const struct proxy *proxy, const struct endpoint *target)
{
	struct endpoint approved = {0};
	struct local_session *session;
	enum taint taint = TAINT_PUBLIC;
	bool is_untrusted = false;

	MEMBERS_FOREACH (session, proxy) {
		taint = MAX(taint, session->base.options.taint);
		is_untrusted |= session->base.options.untrusted;
	}
	MEMBERS_FOREACH (session, proxy)
		if (session->base.options.untrusted == is_untrusted)
			find_approved(&session->base.options.network.approved, target, &approved);
	json_put_string(out, "taint", taint_names[taint]);
	json_put_bool(out, "untrusted", is_untrusted);
	json_put_any_string(out, "approved", approved.host[0] ? approved.host : NULL);
}
