/*
 * A session's `listen` request, which gets what the kernel writes and displays between cells. With
 * no listener, text waits for the next cell, and a display fails.
 */
#pragma once

#include "supervisor/local/session.h"

/* Answers any earlier listener. The request lasts until idle_stream_stop(), or its client's end. */
void idle_stream_start(struct local_session *session, struct request *request);
void idle_stream_stop(struct local_session *session);

/* The `listen`, or NULL. A pending error of its own becomes its answer. */
struct request *idle_stream_request(const struct local_session *session);

/* For what the kernel sends while no run takes it. */
void idle_stream_take_output(struct local_session *session, enum std_stream stream,
                             const char *text, size_t len);
void idle_stream_take_worker_call(struct local_session *session, struct worker_call *worker_call);

/* Call as a run with output begins: the listener's frames come first, and its cap starts anew. */
void idle_stream_flush(struct local_session *session);
