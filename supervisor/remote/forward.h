/* A request that was passed to the remote supervisor, with the questions that its cell asks. */
#pragma once

#include "supervisor/net/request.h"
#include "supervisor/net/upstream.h"
#include "supervisor/remote/permits.h"
#include "supervisor/remote/remote.h"
#include "supervisor/session/registry.h"

struct forward {
	struct exchange exchange;
	TAILQ_ENTRY(forward) entry;
	struct remote_session *remote;
	struct request *request;
	struct client_watch client_gone;
	struct reservation reservation; /* for a fork */
	LIST_HEAD(, question) questions;
	unsigned question_count;
	struct permits permits;
	size_t streamed;
	double waited, limit; /* for deadlines.c */
	remote_response_handler *answered;
};

/* `answered` must answer the request. Its `response` is NULL if none will come. */
void forward_start(struct remote_session *remote, struct request *request,
                   remote_response_handler *answered);

/* Whether the request waits for input, or for an approval. */
bool forward_awaits_user(const struct forward *forward);

/* Gives the request back, unanswered. */
struct request *forward_withdraw(struct forward *forward);
