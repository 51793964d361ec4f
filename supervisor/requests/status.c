/* `status`: the state of the supervisor, for its administrator. */
#include <unistd.h>

#include "common/proctree.h"
#include "protocol/json_write.h"
#include "supervisor/base/counts.h"
#include "supervisor/daemon/daemon.h"
#include "supervisor/sandbox/confinement.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/request_type.h"

static void
handle(struct request *request)
{
	struct buf *out = response_begin(request);
	struct process self;

	daemon_put_identity(out);
	json_put_seconds(out, "uptime_s", daemon_uptime());
	json_put_integer(out, "rss_kb",
	                 process_read(getpid(), &self) ? (int64_t)self.resident_kb : 0);
	json_put_string(out, "isolation", confinement_name());
	json_put_integer(out, "connections", (int64_t)connections_count());
	registry_put_rows(out, "sessions");
	json_open(out, "counts", '{');
	json_put_integer(out, "cells", counts.cells);
	json_put_integer(out, "timeouts", counts.timeouts);
	json_put_integer(out, "crashes", counts.crashes);
	json_put_integer(out, "replaced_frames", counts.replaced_frames);
	json_close(out, '}');
	response_end(request);
}

REQUEST_TYPE(status, .roles = ROLE_ADMIN, .handle = handle);
