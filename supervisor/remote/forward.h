/* One request that has been passed to the remote supervisor, with the questions that its cell asks.
 */
#pragma once

#include "supervisor/remote/permits.h"
#include "supervisor/remote/remote.h"

struct forward {
	struct exchange exchange;
	TAILQ_ENTRY(forward) entry;
	LIST_ENTRY(forward) fork_entry;
	struct relay *relay;
	struct request *request;
	LIST_HEAD(, question) questions;
	struct permits permits;
	size_t streamed;
	unsigned question_count;
	double waited, limit; /* for deadlines.c */
	void (*answered)(struct relay *relay, struct request *request, const struct json *response);
};

/* `answered` must answer the request. Its `response` is NULL if the upstream was lost. */
void forward_start(struct relay *relay, struct request *request,
                   void (*answered)(struct relay *, struct request *, const struct json *response));

/* For input, or for an approval. */
bool forward_awaits_person(const struct forward *forward);

/* Gives its request back, unanswered. */
struct request *forward_withdraw(struct forward *forward);

/* A fork that a remote supervisor has been asked for has its name, and its place, already. */
bool forward_is_forking(const char *name);
size_t forward_count_forks(void);
