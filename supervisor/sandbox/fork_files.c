#include "supervisor/sandbox/fork_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"

static bool
accept_part(struct fork_part *part, const struct json *made, struct fd_parcel *parcel,
            struct fd_parcel *detached)
{
	int mount = tracker_take_descriptor(made, "mount", parcel);
	struct buf place = {0};

	json_put_value(&place, NULL, json_get(made, "place"));
	*part =
	    (struct fork_part){buf_take(&place), tracker_take_descriptor(made, "overlay", parcel)};
	if (mount >= 0)
		detached->fds[detached->count++] = mount;
	return mount >= 0 || !json_get(made, "mount");
}

bool
fork_files_accept(struct fork_files **made, struct tracker *tracker, const struct json *reply,
                  struct fd_parcel *parcel, struct launch *launch, struct fd_parcel *detached)
{
	struct fork_files *files = *made = xcalloc(1, sizeof(*files));

	files->tracker = tracker_retain(tracker);
	files->folder = xstrdup(launch->folder);
	files->mounts = tracker_take_descriptor(reply, "mounts", parcel);

	bool ok =
	    accept_part(&files->workspace, json_get(reply, FOLDER_WORKSPACE), parcel, detached);

	ok &= accept_part(&files->home, json_get(reply, FOLDER_HOME), parcel, detached);
	launch->overlays = (files->workspace.overlay >= 0 ? OVERLAY_WORKSPACE : 0) |
	                   (files->home.overlay >= 0 ? OVERLAY_HOME : 0);
	if (!launch->overlays)
		fd_close(&files->mounts);
	return ok;
}

void
fork_part_put(const struct fork_part *part, struct buf *request, const char *field,
              struct fd_parcel *parcel)
{
	json_put_raw(request, field, part->place, strlen(part->place));
	if (part->overlay >= 0)
		tracker_put_descriptor(request, "overlay", parcel,
		                       fcntl(part->overlay, F_DUPFD_CLOEXEC, 0));
}

/* The last close of a mount waits for Linux, so the descriptors go to the tracker. */
void
fork_files_free(struct fork_files *files)
{
	struct fd_parcel parcel = {0};
	struct buf request;

	if (!files)
		return;
	tracker_begin(&request, "release");
	json_put_string(&request, "folder", files->folder);
	tracker_put_descriptor(&request, "mounts", &parcel, files->mounts);
	tracker_put_descriptor(&request, FOLDER_WORKSPACE, &parcel, files->workspace.overlay);
	tracker_put_descriptor(&request, FOLDER_HOME, &parcel, files->home.overlay);
	tracker_call(files->tracker, &request, &parcel, NULL, NULL);
	tracker_release(files->tracker);
	free(files->workspace.place);
	free(files->home.place);
	free(files->folder);
	free(files);
}
