/* Sockets other than pairs. None can be copied, so a copy gets a stand-in. False with errno. */
#pragma once

#include "worker/copy/survey.h"

/* In the source, for any socket: settles its kind, and names it by its address. */
bool sockets_describe(struct descriptor *descriptor);

/* In the copy. A connection is at its end, nobody comes to a listener, and the rest are unbound. */
bool sockets_renew(struct descriptor *descriptor);
