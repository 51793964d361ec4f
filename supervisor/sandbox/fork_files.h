/*
 * The workspace and the home of an isolated fork, as its tracker has made them in the fork's
 * folder. Either may be an overlay, which is at its path only inside a mount namespace.
 */
#pragma once

#include "protocol/launch.h"
#include "supervisor/sandbox/tracker.h"

struct fork_files {
	struct tracker *tracker;
	char *folder;
	int mounts; /* that namespace, for whatever uses the files by their paths; or -1 */
	struct fork_part {
		char *place; /* JSON */
		int overlay; /* its root, or -1 */
	} workspace, home;
};

/*
 * Reads the reply to the tracker's `fork`. Sets the launch's `overlays`, and appends the mount of
 * each to `detached`. False if descriptors were lost on the way; free *made all the same.
 */
bool fork_files_accept(struct fork_files **made, struct tracker *tracker, const struct json *reply,
                       struct fd_parcel *parcel, struct launch *launch, struct fd_parcel *detached);

/* Adds a part to a request, as a place. */
void fork_part_put(const struct fork_part *part, struct buf *request, const char *field,
                   struct fd_parcel *parcel);

/* Accepts NULL. */
void fork_files_free(struct fork_files *files);
