/*
 * A local session's dealings with its workspace's tracker, which tells what each cell and tool call
 * has changed. A session without `track_files` has no tracker until it makes an isolated fork.
 */
#pragma once

#include "supervisor/local/answer.h"
#include "supervisor/local/task.h"
#include "supervisor/sandbox/tracker.h"

#define NOT_TRACKED                                                                                \
	"the session does not track its files; open one with track_files (--track-files)"

struct worker;

/* A session's part. Starts as all zeros. */
struct tracking {
	struct tracker *tracker;
	int64_t id;
	unsigned generation;   /* of the tracker's process, when it was last told of the session */
	bool is_told;          /* since the kernel started */
	int64_t spans;         /* how many have been begun */
	int64_t last_unknown;  /* the last span whose changes the tracker lacks, or 0 */
	struct answer notices; /* guards for the next response */
	struct tracker_call *opening;
};

/* One cell or tool call. Starts as all zeros. */
struct span {
	int64_t number; /* 0 unless it has begun, and not yet ended */
	struct local_session *session;
	struct tracker_call *call; /* while it waits */
	void (*done)(struct span *span);
	struct request *listener; /* gets `progress` frames; or NULL */

	struct buf changed; /* afterwards: members for a response */
	struct answer warnings;
};

/* Call when a new kernel is ready. Has a tracked workspace stored, ahead of the first cell. */
void tracking_prepare(struct local_session *session);

/* Has the tracker learn of the session, unless it knows. Sets `tracker` and `id`. */
void tracking_introduce(struct local_session *session);

/* Begins a request about the session, to which the caller adds its other fields. */
void tracking_begin_request(struct local_session *session, struct buf *request, const char *op);

/* Adds a worker's `maps`. `worker` may be NULL. */
void tracking_put_maps(struct buf *request, struct fd_parcel *parcel, const struct worker *worker);

/* Appends a reply's `changed` and `changed_omitted` to `members`, and its guards to `answer`. */
void tracking_take_reply(struct local_session *session, const struct json *reply,
                         struct buf *members, struct answer *answer);

/* Sends a `progress` frame. */
void tracking_send_progress(struct request *request, const char *message);

/* Adds the session's workspace-relative paths that are hidden, or else that are hidden or
 * read-only. */
void tracking_put_restricted(const struct local_session *session, struct buf *request,
                             const char *field, bool only_hidden);

/* Each calls `done` from the loop, whether or not the tracker has failed. */
void span_begin(struct span *span, struct local_session *session, bool is_undoable,
                void (*done)(struct span *span));
void span_end(struct span *span, void (*done)(struct span *span));

/* Ends a span without waiting, and gives no more events. Does nothing to one that has ended. */
void span_abandon(struct span *span);

bool span_is_ending(const struct span *span);

/* Writes `changed` into a response. */
void span_put_changed(const struct span *span, struct buf *out);
void span_free(struct span *span);

/* Begins the span of the cell at the head of the queue, which stays there. */
task_starter tracking_start_cell;

void tracking_free(struct tracking *tracking);
