/* Copying a worker into a sandbox of its own, whose family is nested in the source's. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "protocol/setup.h"
#include "supervisor/kernel/builder.h"
#include "supervisor/kernel/worker_state.h"
#include "supervisor/sandbox/filter.h"

struct isolating {
	struct worker *source, *copy;
	uint32_t flags;
	struct fd_parcel more; /* for the builder: see enum parent_fd */
};

static void
destroy(struct isolating *isolating)
{
	isolating->source->isolating = isolating->copy->isolating = NULL;
	fd_parcel_close(&isolating->more);
	free(isolating);
}

static void
refuse(struct worker *copy, enum error_code code, char *cause)
{
	order_refuse(&copy->order, code, cause);
	destroy(copy->isolating);
	free(cause);
}

static void
refuse_for_errno(struct worker *copy)
{
	refuse(copy, ERROR_LIMIT,
	       xasprintf("cannot start a fork's sandbox: %m" SEE_RUNBOOK("out-of-resources")));
}

void
isolated_cancel(struct worker *worker)
{
	struct worker *copy = worker->isolating ? worker->isolating->copy : NULL;

	if (!copy)
		return;
	destroy(worker->isolating);
	if (copy == worker)
		return;
	copy->failure = ERROR_KERNEL_DIED;
	replace_string(&copy->fault, xstrdup("it has ended"));
	worker_kill(copy);
}

/* A builder that has been killed is replaced. */
static bool
send_order(struct worker *copy)
{
	struct family *root = copy->family;
	struct order *order = &copy->order;

	while (root->parent)
		root = root->parent;
	for (int attempt = 0; attempt < 2; attempt++) {
		if (!root->forks_builder && !(root->forks_builder = builder_start_for_forks()))
			return false;
		if (builder_send(root->forks_builder, order->plan, &order->launch, &order->parcel,
		                 &copy->isolating->more))
			return true;
		if (errno != EPIPE && errno != ECONNRESET)
			return false;
		builder_release(root->forks_builder);
		root->forks_builder = NULL;
	}
	return false;
}

static void
on_planned(struct planning *planning, struct plan *plan, enum error_code code, const char *message)
{
	struct worker *copy = CONTAINER_OF(planning, struct worker, planning);

	copy->family->plan = plan_retain(plan);
	if (!(copy->order.plan = plan_retain(plan)))
		refuse(copy, code, xstrdup(message));
	else if (!send_order(copy))
		refuse_for_errno(copy);
	else
		fd_parcel_close(&copy->isolating->more);
}

static int
open_namespace(const struct worker *worker, const char *kind)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", worker->pid, kind);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* The folders come last, since opening those also proves that the pid is still the worker's. */
static bool
add_parent(struct fd_parcel *more, const struct worker *source)
{
	int *fds = more->fds + more->count;

	more->count += PARENT_FDS;
	fds[PARENT_TMP] = fds[PARENT_SHM] = fds[PARENT_PID_NAMESPACE] = -1;
	return (fds[PARENT_USER_NAMESPACE] = open_namespace(source, "user")) >= 0 &&
	       (fds[PARENT_PID_NAMESPACE] = open_namespace(source, "pid")) >= 0 &&
	       (fds[PARENT_TMP] = worker_open_folder(source, "/tmp")) >= 0 &&
	       (fds[PARENT_SHM] = worker_open_folder(source, "/dev/shm")) >= 0;
}

struct worker *
isolated_start(struct worker *source, const struct copy_options *options,
               const struct worker_events *events, void *owner)
{
	struct isolation_options *isolation = options->isolation;
	struct worker *copy = worker_create(events, owner);
	struct isolating *isolating = xcalloc(1, sizeof(*isolating));
	const struct launch *launch = isolation->request.launch;
	struct plan *plan;

	*isolating = (struct isolating){
	    source, copy, options->flags | JOB_ISOLATE | (launch->overlays ? JOB_OVERLAY : 0),
	    isolation->overlays};
	source->isolating = copy->isolating = isolating;
	copy->has_run_cell = source->has_run_cell;
	family_begin(copy, launch);
	family_nest(copy->family, source);
	order_set_launch(&copy->order, launch, isolation->tree);
	if (copy->failure)
		destroy(isolating);
	else if (!add_parent(&isolating->more, source))
		refuse_for_errno(copy);
	else if ((plan = planning_start(&copy->planning, &isolation->request, false, on_planned)))
		on_planned(&copy->planning, plan, ERROR_NONE, NULL);
	return copy;
}

void
isolated_take_sandbox(struct worker *copy, struct fd_parcel *handles)
{
	struct isolating *isolating = copy->isolating;
	struct copy_order order = {.key = filter_key()};
	char *workspace = launch_path(&copy->order.launch, FOLDER_WORKSPACE);

	snprintf(order.new_workspace, PATH_MAX, "%s", workspace);
	if (order_add_sandbox(&copy->order, handles))
		channel_order_copy(isolating->source, isolating->flags, &order,
		                   &copy->order.parcel);
	destroy(isolating);
	free(workspace);
}
