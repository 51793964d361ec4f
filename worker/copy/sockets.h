/* Sockets other than pairs. None can be copied, so a copy gets a stand-in. False with errno. */
#pragma once

#include "worker/copy/survey.h"

/* In the source, for any socket: sets the descriptor's kind, and its address as its name. */
bool sockets_describe(struct descriptor *descriptor);

/*
 * In the copy. A connection is at end of file, a listener is unreachable, and the rest are unbound.
 */
bool sockets_renew(struct descriptor *descriptor);
