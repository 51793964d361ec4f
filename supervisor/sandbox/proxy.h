/*
 * The supervisor's end of one sandbox's proxy: see protocol/proxy.h. It holds the sandbox's
 * listeners, runs the program when a cell first uses one, and passes the program's events to the
 * layer that knows the sandbox's sessions.
 */
#pragma once

#include <sys/queue.h>

#include "protocol/json.h"
#include "protocol/lines.h"
#include "protocol/proxy.h"
#include "supervisor/base/activation.h"

struct proxy;

struct proxy_handlers {
	/* Adds the fields of `start`, but for `listeners`. False if no session is there to serve.
	 */
	bool (*configure)(struct proxy *proxy, struct buf *start);
	void (*event)(struct proxy *proxy, const struct json *event);
	/* The program has ended, and its questions need no answers. */
	void (*ended)(struct proxy *proxy);
	void (*failed)(struct proxy *proxy, const char *cause);
	/* From proxy_free(), if there is an `owner`. */
	void (*freed)(struct proxy *proxy);
};

/* A wait for the program to catch up. */
struct proxy_wait {
	void (*done)(struct proxy_wait *wait);
	TAILQ_ENTRY(proxy_wait) entry;
	uint64_t ticket;
};

struct proxy {
	void *owner; /* for the handlers */

	/* Private. */
	LIST_ENTRY(proxy) entry;
	struct activation activation;
	struct strlist kinds; /* of the listeners */
	ev_io reader, writer;
	struct line_reader lines;
	struct buf out;
	uint64_t sent, answered, last_forget; /* these count `forget` and `sync` together */
	struct deadline deadline;
	TAILQ_HEAD(, proxy_wait) waits;
};

void proxy_register(const struct proxy_handlers *given);

struct proxy *proxy_new(void);

/* Takes over the socket. */
void proxy_add_listener(struct proxy *proxy, enum proxy_listener_kind kind, int listener);

/* Accepts NULL. Waits are still completed, from the loop. */
void proxy_free(struct proxy *proxy);

/* Begins a message for the running program, to which the caller adds its fields. */
struct buf *proxy_begin(struct proxy *proxy, const char *op);
void proxy_send(struct proxy *proxy);

/* Handles the events that the program has written by now. */
void proxy_drain(struct proxy *proxy);

/* Has the program ask about every host again. A program that does not confirm that is killed. */
void proxy_forget(struct proxy *proxy);

/* Whether any proxy may still be passing data under answers that it was told to forget. */
bool proxies_are_forgetting(void);

/*
 * Calls `done`, from the loop, once the program has reported all that has happened so far. Returns
 * false instead if no program runs.
 */
bool proxy_sync(struct proxy *proxy, struct proxy_wait *wait, void (*done)(struct proxy_wait *));
