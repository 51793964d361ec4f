/*
 * Templates: warm interpreters that fork workers. A template is started when its key is first
 * needed, and again if it dies or stalls, though never twice in a second. An order is answered on
 * its link: by the new keeper, or by this module if the template cannot start.
 */
#pragma once

#include <sys/queue.h>

#include "common/fd.h"
#include "protocol/launch.h"
#include "supervisor/kernel/template_key.h"

#define MAX_TEMPLATES 32
#define TEMPLATE_WARM_SECONDS 120

/* The caller fills `parcel` with the LAUNCH_FDS descriptors. This module closes them. */
struct order {
	struct fd_parcel parcel;

	struct buf message;
	struct template *template; /* while the order waits */
	pid_t sent_to;             /* 0 until the order is sent */
	TAILQ_ENTRY(order) entry;
};

void template_order(const struct template_key *key, const struct launch *launch,
                    struct order *order);

/* Withdraws an order that is still waiting. Its link then ends with no message. */
void order_cancel(struct order *order);

/*
 * For an order whose link ended with no message. Replaces the template that took the order, since a
 * dying template drops the orders that it holds before its socket refuses more.
 */
void order_note_lost(const struct order *order);

/* Has later orders go to new templates. Workers are not affected. */
void templates_retire(void);

/* Kills every template, and waits for that. No order may be waiting. */
void templates_stop(void);
