#include "client/run/saver.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"

/* Saves get this share of a run's time, and may use up that of BURST_SECONDS at once. */
#define SHARE_OF_TIME 0.1
#define BURST_SECONDS 5.0

#define SECONDS_TO_SAVE_OUTPUT 30.0

static bool
check_writable(const char *path)
{
	char *absolute = path_absolute(NULL, path), *folder = path_parent(absolute);
	bool ok = access(path, W_OK) == 0 || (errno == ENOENT && access(folder, W_OK) == 0) ||
	          complain("cannot write %s: %m", path);

	free(absolute);
	free(folder);
	return ok;
}

static bool
check_file(struct saver *saver)
{
	return check_writable(saver->path) && ((saver->resolved = file_resolve(saver->path)) ||
	                                       complain("cannot write %s: %m", saver->path));
}

bool
saver_init(struct saver *saver, const char *input, const char *output)
{
	struct stat in, out;

	*saver = (struct saver){.path = xstrdup(output), .saves_once = strcmp(output, "-") == 0};
	if (saver->saves_once)
		return true;
	if (stat(output, &out) < 0)
		return check_file(saver);
	if (S_ISDIR(out.st_mode))
		return complain("cannot write %s: it is a directory", output);
	saver->is_in_place = stat(input, &in) == 0 && file_is_same(&in, &out);
	/* A descriptor's path, as /dev/stdout is, leads nowhere once its file is replaced. */
	saver->saves_once = !S_ISREG(out.st_mode) || starts_with(output, "/dev/std") ||
	                    starts_with(output, "/dev/fd/") || starts_with(output, "/proc/");
	return saver->saves_once ? check_writable(output) : check_file(saver);
}

void
saver_free(struct saver *saver)
{
	free(saver->path);
	free(saver->resolved);
}

void
saver_note_cell(struct saver *saver)
{
	saver->wanted_at = clock_now();
}

void
saver_note_output(struct saver *saver)
{
	if (saver->wanted_at == 0)
		saver->wanted_at = clock_now() + SECONDS_TO_SAVE_OUTPUT;
}

bool
saver_finish(const struct saver *saver, bool keep_unrun)
{
	struct buf text = {0};

	notebook_write(saver->plan, keep_unrun && saver->is_in_place, saver->record, &text);

	bool ok = !saver->resolved ? notebook_save(saver->path, &text)
	                           : file_replace_resolved(saver->resolved, text.data, text.len) ||
	                                 complain("cannot write %s: %m", saver->path);
	buf_free(&text);
	return ok;
}

double
saver_tick(struct saver *saver)
{
	double start = clock_now(), due = MAX(saver->wanted_at, saver->allowed_at);

	if (saver->saves_once || saver->wanted_at == 0)
		return 0;
	if (start < due)
		return due;
	if (!saver_finish(saver, true)) {
		notify("the run goes on, and will try again at its end");
		saver->saves_once = true;
	}
	saver->wanted_at = 0;
	saver->allowed_at =
	    MAX(saver->allowed_at, start - BURST_SECONDS) + (clock_now() - start) / SHARE_OF_TIME;
	return 0;
}
