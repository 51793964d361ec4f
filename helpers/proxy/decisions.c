#include "helpers/proxy/decisions.h"

#include "common/alloc.h"
#include "helpers/proxy/config.h"
#include "helpers/proxy/events.h"

/* Past this, answers are only used once. */
#define MAX_REMEMBERED 4096

struct decision {
	LIST_ENTRY(decision) entry;
	struct endpoint target;
	int64_t id;
	struct verdict verdict;
	LIST_HEAD(, decision_waiter) waiters;
};

struct decision_list {
	LIST_HEAD(, decision) head;
	size_t count;
};

static struct decision_list asked, remembered;

static void
add_decision(struct decision_list *list, struct decision *decision)
{
	LIST_INSERT_HEAD(&list->head, decision, entry);
	list->count++;
}

static struct decision *
find_decision(const struct decision_list *list, const struct endpoint *target)
{
	struct decision *decision;

	LIST_FOREACH (decision, &list->head, entry)
		if (endpoint_equal(&decision->target, target))
			break;
	return decision;
}

static void
free_decision(struct decision *decision)
{
	strlist_free(&decision->verdict.addresses);
	free(decision);
}

const struct verdict *
decisions_request(const struct endpoint *target, struct decision_waiter *waiter)
{
	static struct verdict refusal;
	static int64_t last_id;
	struct decision *decision = find_decision(&remembered, target);

	if (decision)
		return &decision->verdict;
	if (!proxy_config.asks_unlisted && !host_rules_match(&proxy_config.hosts, target)) {
		problem_set_unlisted(&refusal.problem, target);
		return &refusal;
	}
	decision = find_decision(&asked, target);
	if (!decision && asked.count >= proxy_config.max_connections) {
		problem_set(&refusal.problem, PROBLEM_TOO_MANY,
		            "%s is refused, as %zu hosts wait for a decision already",
		            ENDPOINT_TEXT(target), asked.count);
		return &refusal;
	}
	if (!decision) {
		decision = xcalloc(1, sizeof(*decision));
		decision->target = *target;
		decision->id = ++last_id;
		add_decision(&asked, decision);
		events_ask(decision->id, target);
	}
	LIST_INSERT_HEAD(&decision->waiters, waiter, entry);
	waiter->is_waiting = true;
	return NULL;
}

void
decisions_withdraw(struct decision_waiter *waiter)
{
	if (waiter->is_waiting)
		LIST_REMOVE(waiter, entry);
	waiter->is_waiting = false;
}

static void
read_verdict(struct decision *decision, const struct json *answer)
{
	const char *message = json_string(json_get(answer, "message"));
	struct verdict *verdict = &decision->verdict;

	verdict->allows = json_bool(json_get(answer, "allow"), false);
	json_read_strings(json_get(answer, "addresses"), &verdict->addresses);
	if (message)
		problem_set(&verdict->problem, PROBLEM_DENIED, "%s", message);
	else if (host_rules_match(&proxy_config.hosts, &decision->target))
		problem_set(&verdict->problem, PROBLEM_DENIED, "access to %s was denied",
		            ENDPOINT_TEXT(&decision->target));
	else
		problem_set_unlisted(&verdict->problem, &decision->target);
	verdict->problem.kind = PROBLEM_DENIED;
}

bool
decisions_answer(const struct json *answer)
{
	int64_t id = json_integer(json_get(answer, "id"), 0);
	bool is_kept =
	    json_bool(json_get(answer, "remember"), false) && remembered.count < MAX_REMEMBERED;
	struct decision_waiter *waiter;
	struct decision *decision;

	LIST_FOREACH (decision, &asked.head, entry)
		if (decision->id == id)
			break;
	if (!decision)
		return false;
	LIST_REMOVE(decision, entry);
	asked.count--;
	read_verdict(decision, answer);
	if (is_kept)
		add_decision(&remembered, decision);
	while ((waiter = LIST_FIRST(&decision->waiters))) {
		decisions_withdraw(waiter);
		waiter->decided(waiter, &decision->verdict);
	}
	if (!is_kept)
		free_decision(decision);
	return true;
}

void
decisions_forget(void)
{
	for (struct decision *each = LIST_FIRST(&remembered.head), *next; each; each = next) {
		next = LIST_NEXT(each, entry);
		free_decision(each);
	}
	remembered = (struct decision_list){0};
}
