#include "supervisor/kernel/order.h"

#include <errno.h>

#include "common/alloc.h"
#include "protocol/link.h"
#include "protocol/setup.h"

void
order_set_launch(struct order *order, const struct launch *launch, int tree)
{
	launch_copy(&order->launch, launch);
	order->launch.folder = xstrdup(launch->folder);
	order->launch.managed = xstrdup(launch->managed);
	if (tree >= 0)
		order->parcel.fds[order->parcel.count++] = tree;
}

void
order_queue_init(struct order_queue *queue)
{
	for (enum order_stage stage = 0; stage < ORDER_STAGES; stage++)
		TAILQ_INIT(&queue->stages[stage]);
}

struct order *
order_queue_first(const struct order_queue *queue, enum order_stage least)
{
	struct order *order = NULL;

	for (enum order_stage stage = least; !order && stage < ORDER_STAGES; stage++)
		order = TAILQ_FIRST(&queue->stages[stage]);
	return order;
}

void
order_enqueue(struct order *order, struct order_queue *queue)
{
	order->queue = queue;
	order->stage = ORDER_WAITING;
	TAILQ_INSERT_TAIL(&queue->stages[ORDER_WAITING], order, entry);
}

static void
move_order(struct order *order, enum order_stage stage)
{
	TAILQ_REMOVE(&order->queue->stages[order->stage], order, entry);
	TAILQ_INSERT_TAIL(&order->queue->stages[stage], order, entry);
	order->stage = stage;
}

void
order_cancel(struct order *order)
{
	if (order->queue)
		TAILQ_REMOVE(&order->queue->stages[order->stage], order, entry);
	order->queue = NULL;
	fd_parcel_close(&order->parcel);
}

void
order_refuse(struct order *order, enum error_code code, const char *cause)
{
	order->failure = code;
	replace_string(&order->cause, xstrdup(cause));
	order_cancel(order);
}

void
order_refuse_for_errno(struct order *order, const char *noun)
{
	char *cause = xasprintf("cannot start a %s: %m" SEE_RUNBOOK("out-of-resources"), noun);

	order_refuse(order, ERROR_LIMIT, cause);
	free(cause);
}

void
order_free(struct order *order)
{
	order_cancel(order);
	launch_free(&order->launch);
	plan_release(order->plan);
	builder_release(order->builder);
	free(order->cause);
	*order = (struct order){0};
}

bool
order_send_to_builder(struct order *order, struct builder *builder)
{
	if (builder_send(builder, order->plan, &order->launch, &order->parcel, NULL)) {
		order->builder = builder_retain(builder);
		move_order(order, ORDER_BUILDING);
		return true;
	}
	if (errno != EMFILE && errno != ENFILE && errno != ENOMEM)
		return false;
	order_refuse_for_errno(order, "kernel");
	return true;
}

bool
order_add_sandbox(struct order *order, struct fd_parcel *handles)
{
	struct fd_parcel *parcel = &order->parcel;

	if (handles->count == 0 || LAUNCH_FDS + handles->count - 1 > FD_MAX_PASSED) {
		order_refuse(order, ERROR_LIMIT,
		             "cannot receive a kernel's sandbox: Too many open "
		             "files" SEE_RUNBOOK("out-of-resources"));
		return false;
	}
	parcel->fds[LAUNCH_LINK] = handles->fds[0];
	for (size_t i = 1; i < handles->count; i++)
		parcel->fds[parcel->count++] = handles->fds[i];
	handles->count = 0;
	if (order->queue)
		move_order(order, ORDER_BUILT);
	return true;
}
