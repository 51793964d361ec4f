/* Decides on a durable session's connections: the main supervisor's end of permissions/decider.h.
 */
#pragma once

#include "supervisor/remote/remote.h"

/* Sends `decisions`, if the session has a proxy and that request is not open already. */
void decisions_start(struct remote_session *remote);

/* Call before the session leaves its upstream. */
void decisions_stop(struct remote_session *remote);

/* After a reload: has the session's proxy ask about every host again. */
void decisions_renew(struct remote_session *remote);
