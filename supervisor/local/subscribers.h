/*
 * The requests that get a run's frames and then its response: the one that sent it, and any that
 * attach. A slow one holds up no other. The sender loses nothing; one that has attached fails if it
 * falls behind what the journal keeps.
 */
#pragma once

#include "supervisor/base/deadline.h"
#include "supervisor/net/request.h"
#include "supervisor/session/journal.h"

struct run;

struct subscriber {
	LIST_ENTRY(subscriber) entry;
	struct run *run;
	struct request *request;
	struct cursor cursor;
	int64_t from;
	bool takes_calls;
	bool only_waits; /* see subscribers_await_end() */
	bool has_waited; /* for as long as it meant to */
	struct watch drained, gone;
	struct deadline patience;
};

/* The request that sent the run. Its response keeps its place among the session's. */
void subscribers_add_sender(struct run *run, struct request *request);

/* From the frame `from`. Unless `wait` is negative, it is answered after that many seconds. */
void subscribers_attach(struct run *run, struct request *request, int64_t from, double wait);

/* The request gets no frames, and an empty response once the run has ended. */
void subscribers_await_end(struct run *run, struct request *request);

/* Adds to the journal, and passes that on. */
void subscribers_publish(struct run *run, enum entry_kind kind, const char *payload, size_t len);

/* Whether the sender is far behind. */
bool subscribers_lag(const struct run *run);

/* Acknowledges a display: at once, or when the sender has caught up. */
void subscribers_acknowledge(struct run *run, struct worker_call *worker_call);

/* Whom to put a question to, with the frames so far sent. NULL if nobody can answer. */
struct request *subscribers_listener(struct run *run);

/* When the run has ended. */
void subscribers_conclude(struct run *run);
