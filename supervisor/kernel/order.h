/* An order for a worker, and the queue in which it waits for its sandbox and then for a template.
 */
#pragma once

#include <sys/queue.h>

#include "protocol/errors.h"
#include "supervisor/kernel/builder.h"

enum order_stage {
	ORDER_WAITING,  /* for a builder */
	ORDER_BUILDING, /* for its sandbox */
	ORDER_BUILT,    /* for the template */
	ORDER_STAGES
};

/* The caller fills in the first three. `parcel` has the LAUNCH_FDS, and any documents' socket. */
struct order {
	struct fd_parcel parcel;
	struct launch launch;
	struct plan *plan;

	enum error_code failure; /* with `cause`, if the order was refused */
	char *cause;
	struct builder *builder; /* of its sandbox, or NULL */

	struct order_queue *queue; /* its template's, while the order waits */
	enum order_stage stage;
	pid_t sent_to; /* 0 until the order is sent to the template */
	TAILQ_ENTRY(order) entry;
};

struct order_queue {
	TAILQ_HEAD(, order) stages[ORDER_STAGES];
};

/* Copies the launch whole. `tree` is the socket for documents, taken over; or -1. */
void order_set_launch(struct order *order, const struct launch *launch, int tree);

void order_queue_init(struct order_queue *queue);

/* The oldest order at the earliest stage from `least` on, or NULL. */
struct order *order_queue_first(const struct order_queue *queue, enum order_stage least);

void order_enqueue(struct order *order, struct order_queue *queue);

/*
 * Moves a waiting order to ORDER_BUILDING, or refuses it for lack of resources. False, with errno,
 * if the order still waits.
 */
bool order_send_to_builder(struct order *order, struct builder *builder);

/* Adds the descriptors of its sandbox, and moves a queued order on to ORDER_BUILT; or refuses it,
 * and is false. */
bool order_add_sandbox(struct order *order, struct fd_parcel *handles);

/* Both withdraw an order that is still waiting, and close its descriptors. */
void order_cancel(struct order *order);
void order_refuse(struct order *order, enum error_code code, const char *cause);

/* Refuses with `limit`, saying "cannot start a NOUN" and errno's text. */
void order_refuse_for_errno(struct order *order, const char *noun);

void order_free(struct order *order);
