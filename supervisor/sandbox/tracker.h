/*
 * The supervisor's end of a tracker: see protocol/tracker.h. The process is started for the first
 * call, again for the first call after it has died, and ends with the last reference.
 */
#pragma once

#include "common/fd.h"
#include "protocol/json.h"
#include "protocol/json_write.h"

struct tracker;
struct tracker_call;

/* Each may be NULL. Both are called from the loop. */
struct tracker_events {
	/* As for a helper call. The parcel is closed afterwards, but for descriptors set to -1. */
	void (*done)(void *context, const struct json *reply, struct fd_parcel *parcel);
	/* Tells of the call that the tracker is at, which may be another that is ahead of this. */
	void (*progress)(void *context, const char *message);
	bool must_finish; /* the call changes users' files, so its tracker is never killed meanwhile
	                   */
};

/* The tracker for a folder, with a reference. */
struct tracker *tracker_get(const char *path);

/* Both accept NULL. The first returns its argument. */
struct tracker *tracker_retain(struct tracker *tracker);
void tracker_release(struct tracker *tracker);

/* Rises from 1 each time that the process dies, and forgets all that it was told. */
unsigned tracker_generation(const struct tracker *tracker);

/* Begins a request, to which the caller adds its other fields. */
void tracker_begin(struct buf *request, const char *op);

/* Takes over `fd`, unless it is -1, and has a field of the request stand for it. */
void tracker_put_descriptor(struct buf *request, const char *field, struct fd_parcel *parcel,
                            int fd);

/* Takes the descriptor that a field of a reply's `object` stands for out of the parcel; or -1. */
int tracker_take_descriptor(const struct json *object, const char *field, struct fd_parcel *parcel);

/* Takes over the request and the parcel. `parcel` and `events` may be NULL. Calls keep their order.
 */
struct tracker_call *tracker_call(struct tracker *tracker, struct buf *request,
                                  struct fd_parcel *parcel, const struct tracker_events *events,
                                  void *context);

/* The call goes on, and gives no more events. */
void tracker_call_abandon(struct tracker_call *call);
