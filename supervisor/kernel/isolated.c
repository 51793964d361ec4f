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

#define SOURCE_ENDED "it has ended"

/* Ends the wait of a copy for its source, and returns that source; or NULL. */
static struct worker *
part(struct worker *copy)
{
	struct worker *source = copy->source;

	if (source)
		source->isolated_copy = copy->source = NULL;
	return source;
}

/* Parts the copy itself, since worker_kill() does nothing to one that has been killed before. */
static void
fail_copy(struct worker *copy, enum error_code code, char *cause)
{
	part(copy);
	copy->failure = code;
	replace_string(&copy->fault, cause);
	worker_kill(copy);
}

void
isolated_cancel(struct worker *worker)
{
	fd_parcel_close(&worker->for_builder);
	part(worker);
	if (worker->isolated_copy)
		fail_copy(worker->isolated_copy, ERROR_KERNEL_DIED, xstrdup(SOURCE_ENDED));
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
		                 &copy->for_builder))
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
		order_refuse(&copy->order, code, message);
	else if (!send_order(copy))
		order_refuse_for_errno(&copy->order, "fork's sandbox");
	fd_parcel_close(&copy->for_builder);
}

struct worker *
worker_nest(const struct worker *outer, const struct nest_options *options,
            const struct worker_events *events, void *owner)
{
	struct worker *copy = worker_create(events, owner);
	struct plan *plan;

	copy->for_builder = options->overlays;
	family_begin(copy, options->request.launch);
	family_nest(copy->family, outer);
	order_set_launch(&copy->order, options->request.launch, options->tree);
	if (copy->failure)
		return copy;
	if (!worker_add_namespace(outer, "user", &copy->for_builder) ||
	    !worker_add_namespace(outer, "pid", &copy->for_builder))
		order_refuse_for_errno(&copy->order, "fork's sandbox");
	else if ((plan = planning_start(&copy->planning, &options->request, false, on_planned)))
		on_planned(&copy->planning, plan, ERROR_NONE, NULL);
	return copy;
}

bool
worker_shares_namespaces(const struct worker *one, const struct worker *other)
{
	return one->family == other->family && one->depth == other->depth;
}

bool
worker_is_nest_current(const struct worker *nested, const struct worker *outer,
                       const struct plan_request *request)
{
	struct planning planning = {0};
	const struct plan *plan =
	    nested->order.plan ? planning_start(&planning, request, false, NULL) : NULL;

	planning_cancel(&planning);
	return plan && plan == nested->order.plan && !nested->killed && !nested->order.cause &&
	       nested->family->parent == outer->family &&
	       nested->family->depth == worker_depth(outer) + 1;
}

/* The sandbox's builder waits for this message, and then answers with LINK_SANDBOX. */
static void
send_folders(struct worker *copy, const struct worker *source)
{
	struct fd_parcel folders = {{-1, -1}, PARENT_FOLDERS};
	bool is_open = (folders.fds[PARENT_TMP] = worker_open_folder(source, "/tmp")) >= 0 &&
	               (folders.fds[PARENT_SHM] = worker_open_folder(source, "/dev/shm")) >= 0;

	if (!is_open && (errno == ESRCH || errno == ENOENT))
		fail_copy(copy, ERROR_KERNEL_DIED, xstrdup(SOURCE_ENDED));
	/* If the link has ended, the cause is on its way. */
	else if (!is_open ||
	         (!link_send_parcel(copy->link.fd, &(struct link_message){.type = LINK_FORK},
	                            &folders) &&
	          errno != EPIPE && errno != ECONNRESET))
		fail_copy(copy, ERROR_LIMIT,
		          xasprintf("cannot pass on its /tmp: %m" SEE_RUNBOOK("out-of-resources")));
	fd_parcel_close(&folders);
}

void
isolated_order(struct worker *copy, struct worker *source, uint32_t flags)
{
	/* A copy that was given up may not have been killed yet. */
	if (source->isolated_copy)
		part(source->isolated_copy);
	copy->source = source;
	source->isolated_copy = copy;
	copy->copy_flags = flags | JOB_ISOLATE | (copy->order.launch.overlays ? JOB_OVERLAY : 0);
	copy->has_run_cell = source->has_run_cell;
	if (!copy->failure)
		send_folders(copy, source);
}

/* A failed write kills the source. The copy's keeper then sees its descriptors close, and ends. */
void
isolated_take_sandbox(struct worker *copy, struct fd_parcel *handles)
{
	struct worker *source = part(copy);
	struct copy_order order = {.key = filter_key()};
	char *workspace = launch_path(&copy->order.launch, FOLDER_WORKSPACE);

	snprintf(order.new_workspace, PATH_MAX, "%s", workspace);
	if (order_add_sandbox(&copy->order, handles))
		channel_order_copy(source, copy->copy_flags, &order, &copy->order.parcel);
	free(workspace);
}
