/* Starting a worker: its plan, and then a template, a direct start or a sandbox that it joins. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/alloc.h"
#include "supervisor/kernel/worker_state.h"
#include "supervisor/plan/environment.h"

/* With no cause, the session tries again, in a sandbox that is still there. */
void
worker_start_directly(struct worker *worker, const struct setup *process)
{
	struct order *order = &worker->order;
	const struct family *family = worker->family;
	bool ok = worker->is_joining
	              ? builder_join(family->link, family->members, order->plan, &order->launch,
	                             process, &order->parcel, &worker->nested)
	              : builder_start_directly(order->plan, &order->launch, process, &order->parcel,
	                                       worker->mounts);

	if (ok || errno == EPIPE || errno == ECONNRESET ||
	    (process && (errno == EAGAIN || errno == ETOOMANYREFS)))
		order_cancel(order);
	else
		order_refuse_for_errno(&worker->order, worker_noun(worker));
}

static bool
add_nested_namespaces(const struct worker *sharer, struct fd_parcel *nested)
{
	if (sharer->nested.count == 0)
		return worker_add_namespace(sharer, "user", nested) &&
		       worker_add_namespace(sharer, "mnt", nested);
	for (size_t i = 0; i < NESTED_FDS; i++)
		if ((nested->fds[nested->count++] =
		         fcntl(sharer->nested.fds[i], F_DUPFD_CLOEXEC, 0)) < 0)
			return false;
	return true;
}

bool
worker_join(struct worker *worker, const struct worker *sharer)
{
	worker->is_joining = true;
	worker->depth = sharer->depth;
	family_add(sharer->family, worker);
	if (sharer->depth == 0 || add_nested_namespaces(sharer, &worker->nested))
		return true;
	if (errno == ESRCH)
		order_cancel(&worker->order);
	else
		order_refuse_for_errno(&worker->order, worker_noun(worker));
	return false;
}

static void
on_planned(struct planning *planning, struct plan *plan, enum error_code code, const char *message)
{
	struct worker *worker = CONTAINER_OF(planning, struct worker, planning);

	if (!worker->is_joining)
		worker->family->plan = plan_retain(plan);
	if (!(worker->order.plan = plan_retain(plan)))
		order_refuse(&worker->order, code, message);
	else if (worker->is_joining || plan->is_direct || worker->mounts >= 0)
		worker_start_directly(worker, NULL);
	else
		template_order(&worker->order, worker->is_configured);
}

void
family_begin(struct worker *worker, const struct launch *launch)
{
	static uint64_t last_id;

	worker->family = xcalloc(1, sizeof(*worker->family));
	*worker->family =
	    (struct family){.id = ++last_id,
	                    .members = 1,
	                    .link = worker->link.fd,
	                    .workspace.fd = -1,
	                    .has_namespaces = launch->isolation == ISOLATION_NAMESPACES};
}

struct worker *
worker_start(const struct plan_request *request, const struct start_options *options,
             const struct worker_events *events, void *owner)
{
	struct worker *worker = worker_create(events, owner);
	struct order *order = &worker->order;
	const struct template_key *key = request->key;
	struct plan *plan;

	order_set_launch(order, request->launch, options->tree);
	worker->mounts = options->mounts;
	if (!options->sharer)
		family_begin(worker, request->launch);
	if ((options->sharer && !worker_join(worker, options->sharer)) || worker->failure)
		return worker;
	worker->is_configured = options->keeps_template;
	if (key->interpreter[0] != '/') {
		char *cause =
		    xasprintf("there is no %s on PATH; install it (on Debian, the package %s)",
		              key->interpreter, key->language->package);

		order_refuse(order, ERROR_NO_KERNEL, cause);
		free(cause);
	} else if ((plan = planning_start(&worker->planning, request, options->is_restart,
	                                  on_planned))) {
		on_planned(&worker->planning, plan, ERROR_NONE, NULL);
	}
	return worker;
}

static bool
is_current(const struct worker *worker, const struct plan *plan)
{
	const struct order *order = &worker->order;

	return plan && strcmp(plan->digest, order->plan->digest) == 0 &&
	       !(order->builder && builder_is_stale(order->builder));
}

static void
on_verified(struct planning *planning, struct plan *plan, enum error_code code UNUSED,
            const char *message UNUSED)
{
	struct worker *worker = CONTAINER_OF(planning, struct worker, planning);

	worker->is_unverified = worker->is_outdated = !is_current(worker, plan);
	if (worker->is_outdated)
		worker_kill(worker);
	else
		worker_announce_if_ready(worker);
}

bool
worker_verify(struct worker *worker, const struct plan_request *request)
{
	/* No template can tell whether the code of a direct start has changed. */
	if (!worker->order.plan || worker->order.plan->is_direct || worker->killed)
		return false;
	const struct plan *plan = planning_start(&worker->planning, request, false, on_verified);

	worker->is_unverified = !plan;
	return !plan || is_current(worker, plan);
}

void
worker_set_environment(struct worker *worker, const struct strlist *entries)
{
	struct buf changes = {0};

	if (!worker->has_environment)
		environment_for_worker(&worker->order.launch, worker->order.plan, &changes);
	strlist_pack(entries, &changes);
	/* Even an empty first job has an idle worker warm itself up. */
	if (changes.len > 0 || !worker->has_environment)
		worker_send_job(worker, JOB_ENVIRONMENT, (struct job_header){0}, NULL,
		                buf_string(&changes), changes.len);
	worker->has_environment = true;
	buf_free(&changes);
}

struct plan *
worker_plan(const struct worker *worker)
{
	return worker->order.plan;
}

struct plan *
worker_sandbox_plan(const struct worker *worker)
{
	return worker->family->plan;
}

bool
worker_is_joinable(const struct worker *worker)
{
	return worker->family->has_namespaces && !worker->family->is_unjoinable &&
	       (worker->depth == 0 || worker->nested.count > 0 || worker->pid);
}
