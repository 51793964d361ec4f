/* Closes a relayed session that has been idle for its `idle_timeout`. */
#pragma once

#include "supervisor/remote/remote.h"

void expiry_init(struct relay *relay);

/* A request has come, or been answered: the time starts again. */
void expiry_touch(struct relay *relay);
