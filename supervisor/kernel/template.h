/*
 * Templates: warm interpreters that fork workers. One is started for a template key when it is
 * first needed, and again if it dies, though never twice in a second. An order has no answer here:
 * the keeper speaks on the order's link, and so does this module when the template fails.
 */
#pragma once

#include <sys/queue.h>

#include "common/fd.h"
#include "protocol/launch.h"
#include "supervisor/kernel/template_key.h"

#define MAX_TEMPLATES 32
#define TEMPLATE_WARM_SECONDS 120

/* The caller fills `parcel` with the LAUNCH_FDS descriptors. They are closed when it is done. */
struct order {
	struct fd_parcel parcel;

	struct buf message;
	struct template *template; /* while it waits */
	pid_t sent_to;             /* 0 until it is sent */
	TAILQ_ENTRY(order) entry;
};

void template_order(const struct template_key *template_key, const struct launch *launch,
                    struct order *order);

/* Withdraws an order that is still waiting. Its link then ends without a word. */
void order_cancel(struct order *order);

/*
 * For an order whose link ended without a word. Later ones wait for the successor of the template
 * that took it: one that is dying drops what it holds before its socket refuses more.
 */
void order_note_lost(const struct order *order);

/* Has later orders go to new templates. Workers are not affected. */
void templates_retire(void);

/* Kills every template, and waits for that. No order may be waiting. */
void templates_stop(void);
