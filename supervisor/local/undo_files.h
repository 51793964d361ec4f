/* The part of an undo that concerns a tracked workspace. It runs between the old kernel and the
 * new. */
#pragma once

#include "supervisor/local/takeover.h"

struct undo_files {
	struct takeover_step step;
	struct local_session *session;
	struct request *listener; /* gets `progress` frames */
	bool takes_back;          /* if not, the files that stay changed are only named */
	int64_t since;            /* the first span of the undone cells */

	/* The outcome: `changed` and the guards. */
	struct span result;
	char *replaced_files; /* or NULL: see helpers/tracker/rescue.h */
};

/* Call with the first five fields set, but for `step`. */
struct takeover_step *undo_files_init(struct undo_files *files);

/* Call in any case. What the tracker has begun, it finishes. */
void undo_files_free(struct undo_files *files);
