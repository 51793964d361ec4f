#include "supervisor/plan/planning.h"

#include <string.h>

#include "common/alloc.h"
#include "supervisor/base/forked_job.h"
#include "supervisor/plan/compose.h"
#include "supervisor/plan/sources.h"

#define MAX_KEPT_PLANS 64
/* A decoded plan is a hundred small blocks, each of which can keep a page from being returned. */
#define MAX_DECODED_PLANS 8

struct kept_plan {
	TAILQ_ENTRY(kept_plan) entry; /* the most recently used is first */
	struct kept_request kept;
	struct buf encoded;   /* empty if there is no plan */
	struct plan *decoded; /* see plan_of() */
	struct forked_job *job;
	unsigned long round; /* counts the jobs */
	bool is_job_useless; /* it was cancelled, or has the old settings */
	bool is_in_use;      /* a job runs, or its result is being handed out */
	TAILQ_HEAD(, planning) waiters;
};

static TAILQ_HEAD(kept_plans, kept_plan) plans = TAILQ_HEAD_INITIALIZER(plans);
static size_t count;

/* NULL if there is no plan. */
static struct plan *
plan_of(struct kept_plan *kept)
{
	if (!kept->decoded && kept->encoded.len > 0)
		kept->decoded = plan_decode(kept->encoded.data, kept->encoded.len);
	return kept->decoded;
}

static void
release_decoded(struct kept_plan *kept)
{
	plan_release(kept->decoded);
	kept->decoded = NULL;
}

static void
forget_plan(struct kept_plan *kept)
{
	release_decoded(kept);
	buf_free(&kept->encoded);
}

/* A plan that others hold stays, since they compare it by its address. */
static void
release_older_decoded(void)
{
	struct kept_plan *kept;
	size_t rank = 0;

	TAILQ_FOREACH (kept, &plans, entry)
		if (++rank > MAX_DECODED_PLANS && !kept->is_in_use && kept->decoded &&
		    kept->decoded->references == 1)
			release_decoded(kept);
}

static void
drop_least_recent(void)
{
	struct kept_plan *kept;

	TAILQ_FOREACH_REVERSE(kept, &plans, kept_plans, entry)
	if (!kept->is_in_use)
		break;
	if (!kept)
		return;
	TAILQ_REMOVE(&plans, kept, entry);
	kept_request_free(&kept->kept);
	forget_plan(kept);
	free(kept);
	count--;
}

static struct kept_plan *
find(const struct plan_request *request)
{
	struct kept_plan *kept;
	struct buf name = {0};

	plan_request_name(request, &name);
	TAILQ_FOREACH (kept, &plans, entry)
		if (kept_request_has_name(&kept->kept, &name))
			break;
	buf_free(&name);
	return kept;
}

static struct kept_plan *
find_or_add(const struct plan_request *request)
{
	struct kept_plan *kept = find(request);

	if (kept) {
		TAILQ_REMOVE(&plans, kept, entry);
	} else {
		for (int i = 0; i < 2 && count >= MAX_KEPT_PLANS; i++)
			drop_least_recent();
		kept = xcalloc(1, sizeof(*kept));
		kept_request_init(&kept->kept, request);
		TAILQ_INIT(&kept->waiters);
		count++;
	}
	TAILQ_INSERT_HEAD(&plans, kept, entry);
	release_older_decoded();
	return kept;
}

/* The text is a byte that tells whether the templates are stale, and then the plan. */
static void
make_plan(void *context, struct forked_job_result *result)
{
	const struct kept_plan *kept = context;
	struct plan plan = {0};

	if ((result->code = compose_plan(&kept->kept.request, &plan, &result->text)))
		return;
	buf_add_char(&result->text, (char)(sources_check(plan.template_id, SOURCES_ALL) != FRESH));
	plan_encode(&plan, &result->text);
}

static void on_made(void *context, struct forked_job_result *result);

static void
start_job(struct kept_plan *kept)
{
	kept->round++;
	kept->is_in_use = true;
	kept->is_job_useless = false;
	kept->job = forked_job_start(make_plan, on_made, kept);
}

static void
take_result(struct kept_plan *kept, const struct forked_job_result *result)
{
	struct plan *former = plan_retain(plan_of(kept));

	forget_plan(kept);
	if (!result->code)
		buf_add(&kept->encoded, result->text.data + 1, result->text.len - 1);
	const struct plan *plan = plan_of(kept);

	if (plan && result->text.data[0])
		sources_mark_stale(plan->template_id);
	/* No order would come for the former template, and a configured one would stay for ever. */
	if (plan && former && strcmp(plan->template_id, former->template_id) != 0)
		sources_mark_stale(former->template_id);
	plan_release(former);
}

/* A request that came while the job ran may have followed a change that the job has missed. */
static void
on_made(void *context, struct forked_job_result *result)
{
	struct kept_plan *kept = context;
	struct planning *waiter;
	char *message = xasprintf("%s%s", result->is_unfinished ? "cannot plan the sandbox: " : "",
	                          result->code ? buf_string(&result->text) : "");

	kept->job = NULL;
	if (!kept->is_job_useless)
		take_result(kept, result);
	while (!kept->is_job_useless && (waiter = TAILQ_FIRST(&kept->waiters)) &&
	       waiter->round <= kept->round) {
		planning_cancel(waiter);
		waiter->done(waiter, plan_of(kept), result->code, message);
	}
	free(message);
	kept->is_in_use = false;
	if (!TAILQ_EMPTY(&kept->waiters))
		start_job(kept);
}

struct plan *
planning_start(struct planning *planning, const struct plan_request *request, bool is_restart,
               planning_callback *done)
{
	struct kept_plan *kept = find_or_add(request);
	struct plan *plan = plan_of(kept);

	if (plan && stamps_check(&plan->stamps) == FRESH &&
	    sources_check(plan->template_id, is_restart ? SOURCES_ALL_IF_FEW : SOURCES_QUICK) !=
	        UNKNOWN)
		return plan;
	*planning = (struct planning){done, kept, .round = kept->round + 1};
	TAILQ_INSERT_TAIL(&kept->waiters, planning, entry);
	if (!kept->is_in_use)
		start_job(kept);
	return NULL;
}

void
planning_cancel(struct planning *planning)
{
	struct kept_plan *kept = planning->awaited;

	if (!kept)
		return;
	planning->awaited = NULL;
	TAILQ_REMOVE(&kept->waiters, planning, entry);
	if (kept->job && TAILQ_EMPTY(&kept->waiters)) {
		kept->is_job_useless = true;
		forked_job_cancel(kept->job);
	}
}

bool
planning_has_template(const struct plan_request *request)
{
	struct kept_plan *kept = find(request);
	const struct plan *plan = kept ? plan_of(kept) : NULL;

	return plan && !plan->is_direct;
}

void
plans_forget(void)
{
	struct kept_plan *kept;

	TAILQ_FOREACH (kept, &plans, entry) {
		forget_plan(kept);
		kept->is_job_useless = true;
	}
}
