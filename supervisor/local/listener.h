/*
 * A session's `listen` request, which gets what the kernel writes and displays between cells. With
 * no listener, text waits for the next cell, and a display fails.
 */
#pragma once

#include "supervisor/local/session.h"

/* Answers any earlier listener. The request lasts until listener_stop(), or its client's end. */
void listener_start(struct local_session *session, struct request *request);
void listener_stop(struct local_session *session);

/* For what the kernel sends while no run takes it. */
void listener_take_output(struct local_session *session, enum std_stream stream, const char *text,
                          size_t len);
void listener_take_worker_call(struct local_session *session, struct worker_call *worker_call);

/* Call as a run with output begins: the listener's frames come first, and its cap starts anew. */
void listener_flush(struct local_session *session);
