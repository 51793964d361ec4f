#include "supervisor/reports.h"

#include <unistd.h>

#include "common/proctree.h"
#include "protocol/caps.h"
#include "supervisor/base/counts.h"
#include "supervisor/config/settings.h"
#include "supervisor/daemon/daemon.h"
#include "supervisor/sandbox/confinement.h"
#include "supervisor/session/listing.h"

static const char *const features[] = {
    "stream",   "stdin",       "queries",      "display",        "background",     "snapshots",
    "fork",     "checkpoints", "durable",      "documents",      "host_functions", "tools",
    "backends", "languages",   "interpreters", "interrupt_kill", "undo_steps",     "copy_threads"};

static void
put_identity(struct buf *out)
{
	json_put_string(out, "version", CELLAR_VERSION);
	json_put_integer(out, "pid", getpid());
	json_put_string(out, "sandbox", sandbox_mode_names[settings.sandbox]);
}

void
handle_hello(struct request *request)
{
	struct buf *out = response_begin(request);

	json_put_integer(out, "protocol", PROTOCOL_VERSION);
	put_identity(out);
	json_open(out, "features", '[');
	for (size_t i = 0; i < COUNT_OF(features); i++)
		json_put_string(out, NULL, features[i]);
	json_close(out, ']');
	json_put_integer(out, "max_output", settings.max_output);
	json_put_integer(out, "max_frame_bytes", (int64_t)max_frame_bytes(settings.max_output));
	json_open(out, "kernels", '[');
	for (size_t i = 0; i < settings.kernel_count; i++)
		json_put_string(out, NULL, settings.kernels[i].name);
	json_close(out, ']');
	languages_put(out);
	response_end(request);
}

void
handle_status(struct request *request)
{
	struct buf *out = response_begin(request);
	struct process self;

	put_identity(out);
	json_put_seconds(out, "uptime_s", service_uptime());
	json_put_integer(out, "rss_kb",
	                 process_read(getpid(), &self) ? (int64_t)self.resident_kb : 0);
	json_put_string(out, "isolation", confinement_name());
	json_put_integer(out, "connections", (int64_t)connections_count());
	listing_put(out, "sessions");
	json_open(out, "counts", '{');
	json_put_integer(out, "cells", counts.cells);
	json_put_integer(out, "timeouts", counts.timeouts);
	json_put_integer(out, "crashes", counts.crashes);
	json_put_integer(out, "replaced_frames", counts.replaced_frames);
	json_close(out, '}');
	response_end(request);
}
