#include "client/interrupter.h"

#include "client/console.h"
#include "common/clock.h"
#include "protocol/json_write.h"

/* Most cells stop sooner, and need no warning. */
#define WARN_AFTER_SECONDS 1

void
interrupter_send(struct interrupter *interrupter, struct session *session)
{
	struct buf *request = session_begin(session, "interrupt");

	if (interrupter->kills) {
		connection_send(&session->connection);
		*interrupter = (struct interrupter){.kills = true};
		return;
	}
	json_put_bool(request, "kill", false);
	*interrupter = (struct interrupter){.kills = true,
	                                    .first_id = connection_send(&session->connection),
	                                    .warn_at = clock_now() + WARN_AFTER_SECONDS};
}

void
interrupter_observe(struct interrupter *interrupter, struct session *session,
                    const struct json *frame)
{
	/*
	 * An older supervisor sends the first code, and an older remote supervisor causes the
	 * second.
	 */
	if (interrupter->first_id &&
	    json_integer(json_get(frame, "id"), 0) == interrupter->first_id &&
	    (has_error_code(frame, ERROR_BAD_REQUEST) || has_error_code(frame, ERROR_UNSUPPORTED)))
		interrupter_send(interrupter, session);
}

bool
interrupter_warn(struct interrupter *interrupter)
{
	if (interrupter->warn_at == NO_DEADLINE || clock_now() < interrupter->warn_at)
		return false;
	interrupter->warn_at = NO_DEADLINE;
	notify("the cell has not stopped yet; interrupt again to kill it and lose its work");
	return true;
}
