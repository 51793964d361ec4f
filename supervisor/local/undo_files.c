#include "supervisor/local/undo_files.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/alloc.h"
#include "supervisor/base/helper_call.h"

/* Reading a link in /proc touches no file system. */
static void
put_open_files(struct buf *request, const struct worker *parked)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/fd", worker_pid(parked));

	DIR *listing = opendir(path);

	json_open(request, "open_files", '[');
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		ssize_t len = readlinkat(dirfd(listing), entry->d_name, path, sizeof(path));

		if (len > 0 && path[0] == '/')
			json_put_text(request, NULL, path, len);
	}
	json_close(request, ']');
	if (listing)
		closedir(listing);
}

static void
on_progress(void *context, const char *message)
{
	tracking_send_progress(((struct undo_files *)context)->listener, message);
}

static void
on_done(void *context, const struct json *reply, struct fd_parcel *parcel UNUSED)
{
	struct undo_files *files = context;
	struct span *result = &files->result;

	result->call = NULL;
	tracking_take_reply(files->session, reply, &result->changed, &result->warnings);
	files->replaced_files = xstrdup(json_string(json_get(reply, "replaced_files")));
	if (reply_code(reply) && files->takes_back)
		files->step.failure =
		    xasprintf("the files could not be taken back: %s", reply_message(reply));
	else if (reply_code(reply) || files->since <= files->session->tracking.last_unknown)
		answer_add_guard(
		    &result->warnings, "files",
		    "some of these cells were not tracked, so whatever those did to files "
		    "stays, and cannot be named");
	files->step.is_done = true;
}

static void
start(struct takeover_step *step, const struct worker *parked)
{
	static const struct tracker_events events = {on_done, on_progress, .must_finish = true};
	struct undo_files *files = CONTAINER_OF(step, struct undo_files, step);
	struct fd_parcel parcel = {0};
	struct buf request;

	tracking_begin_request(files->session, &request, "undo");
	json_put_integer(&request, "since", files->since);
	json_put_bool(&request, "files", files->takes_back);
	if (files->takes_back) {
		put_open_files(&request, parked);
		tracking_put_maps(&request, &parcel, parked);
	}
	files->result.call =
	    tracker_call(files->session->tracking.tracker, &request, &parcel, &events, files);
}

struct takeover_step *
undo_files_init(struct undo_files *files)
{
	files->step = (struct takeover_step){.start = start};
	return &files->step;
}

void
undo_files_free(struct undo_files *files)
{
	span_abandon(&files->result);
	span_free(&files->result);
	free(files->step.failure);
	free(files->replaced_files);
}
