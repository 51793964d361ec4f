/*
 * Gives a copy its own eventfds, timerfds and epoll sets, in the source's state. False with errno.
 */
#pragma once

#include "worker/copy/survey.h"

/* In the source. */
bool events_describe(struct descriptor *descriptor, bool is_alone);

/* In the copy. An epoll set starts empty, and is filled once the other descriptors are renewed. */
bool events_renew(struct descriptor *descriptor);
bool events_fill_epoll(const struct descriptor *epoll);

/* A descriptor that is never readable, and on which every call for a socket or device fails. */
int events_open_silent(void);
