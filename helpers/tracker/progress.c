#include "helpers/tracker/progress.h"

#include "common/buf.h"
#include "common/clock.h"
#include "common/fd.h"
#include "protocol/tracker.h"

#define INTERVAL_SECONDS 0.5

static double due; /* 0 while disabled */

void
progress_enable(bool is_enabled)
{
	due = is_enabled ? clock_now() + INTERVAL_SECONDS : 0;
}

void
progress_report(const char *activity, size_t done, size_t total)
{
	struct buf line = {0};

	if (due == 0 || clock_now() < due)
		return;
	buf_printf(&line, "{\"progress\":\"%s: %zu", activity, done);
	if (total > 0)
		buf_printf(&line, " of %zu", total);
	buf_add_string(&line, " files\"}\n");
	/* The request goes on even if the supervisor has gone: it may be half of an undo. */
	progress_enable(fd_write_all(TRACKER_SOCKET_FD, line.data, line.len));
	buf_free(&line);
}
