/*
 * Comms, which widgets use. A message for the kernel is passed on at once, and its `idle` is
 * published when the session has answered, so no cell holds a message up here.
 */
#pragma once

#include <sys/queue.h>

#include "client/jupyter/channels.h"

/* All zeros is empty. */
struct comms {
	void *open; /* for tsearch(3) */
	bool were_used;
	LIST_HEAD(, passed_message) passed; /* sent to the session, and not yet answered */
	size_t passed_count;
};

struct kernel;

/* Takes the request over, and gives true, if it is a message for a comm. */
bool comms_serve(struct kernel *kernel, struct request *request);

void serve_comm_info(struct kernel *kernel, struct request *request);

/* Whether the request is a message that need not wait for the requests before it. */
bool comms_may_overtake(const struct kernel *kernel, const struct request *request);

/* Whether so many messages are with the session that no more should be read. */
bool comms_are_congested(const struct comms *comms);

/* Takes the frame over, and gives true, if the frame follows from a message that was passed on. */
bool comms_take_frame(struct kernel *kernel, struct json *frame);

/* Publishes a `comm` frame. */
void comms_publish_frame(struct kernel *kernel, const char *parent, const struct json *frame);

/* Begins a request that brings front ends into line with the kernel, unless there is no need. */
bool comms_begin_sync(struct kernel *kernel);

/* For the end of the session: closes every comm, and finishes the messages that wait. */
void comms_close_all(struct kernel *kernel);
