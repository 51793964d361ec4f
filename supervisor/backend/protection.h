/* What a backend has to keep from cells in a host workspace, as the sandbox here would. */
#pragma once

#include "protocol/launch.h"
#include "supervisor/backend/helper.h"
#include "supervisor/base/forked_job.h"

/* Canonical paths. All zeros is none. */
struct protection {
	struct strlist read_only, hidden;
	struct strlist secrets; /* hidden too. A remote supervisor finds these by itself. */
};

/* The first reads the workspace, and so runs in a forked job. The second takes the job's text. */
void protection_find(const struct launch *launch, struct forked_job_result *result);
void protection_read(const struct buf *text, struct protection *protection);

/* Sets CELLAR_HIDDEN and CELLAR_READ_ONLY. It fails for a path that is more than one line. */
bool protection_tell(const struct protection *protection, struct helper *helper, struct buf *why);
void protection_free(struct protection *protection);
