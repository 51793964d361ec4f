#include "supervisor/plan/exposure.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/places.h"
#include "supervisor/plan/digest.h"

struct exposure {
	char *path; /* first, so that a pointer to a path can be a search key */
	bool is_exposed;
	struct timespec since;
};

static void *known; /* for tsearch(3) */
static struct timespec latest;

const char *
exposure_folder(void)
{
	static char *folder;

	if (!folder)
		folder = places_exposed();
	return folder;
}

static char *
name_by_path(const char *kind, const char *path)
{
	char *name = digest_of(path, strlen(path));

	replace_string(&name, xasprintf("%s/%s-%s", exposure_folder(), kind, name));
	return name;
}

/* This name outlasts a move. NULL if the file system keeps no time of birth. */
static char *
name_by_inode(const char *path)
{
	struct statx status;

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) < 0 ||
	    !(status.stx_mask & STATX_BTIME))
		return NULL;
	return xasprintf("%s/inode-%llu-%lld.%09u", exposure_folder(), status.stx_ino,
	                 status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

/* Frees `name`. An entry that cannot be understood dates from the beginning of time. */
static void
read_entry(char *name, struct exposure *exposure)
{
	char text[64] = "", *rest;
	ssize_t len = name ? readlink(name, text, sizeof(text) - 1) : -1;

	if (name && (len >= 0 || errno == EINVAL || errno == EIO)) {
		struct timespec since = {.tv_sec = strtol(text, &rest, 10)};

		since.tv_nsec = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
		if (!exposure->is_exposed || clock_is_later(&exposure->since, &since))
			exposure->since = since;
		exposure->is_exposed = true;
	}
	free(name);
}

static struct exposure *
look_up(const char *path)
{
	struct exposure **found = tfind(&path, &known, compare_string_keys);

	if (found)
		return *found;
	struct exposure *exposure = xcalloc(1, sizeof(*exposure));

	exposure->path = xstrdup(path);
	if (!tsearch(exposure, &known, compare_string_keys))
		abort();
	if (exposure_folder()) {
		read_entry(name_by_path("path", path), exposure);
		read_entry(name_by_inode(path), exposure);
	}
	return exposure;
}

/* Frees `name`. A link is made whole or not at all, and the first to be made stays. */
static bool
write_entry(char *name, const char *text)
{
	bool ok = !name || readlink(name, &(char){0}, 1) >= 0 || symlink(text, name) == 0 ||
	          errno == EEXIST;

	free(name);
	return ok;
}

/* Steps from a path to its parent, in place. False at the root. */
static bool
go_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || slash == path)
		return false;
	*slash = '\0';
	return true;
}

static bool
write_entries(const struct exposure *exposure)
{
	const char *path = exposure->path;
	char *text = xasprintf("%lld.%09ld %.1000s", (long long)exposure->since.tv_sec,
	                       exposure->since.tv_nsec, path);
	char *git = path_absolute(path, ".git"), *above = xstrdup(path);
	bool ok = file_make_folders(exposure_folder(), 0700) &&
	          write_entry(name_by_path("path", path), text) &&
	          write_entry(name_by_inode(path), text) &&
	          (lstat(git, &(struct stat){0}) < 0 ||
	           write_entry(name_by_path("repository", path), text));

	while (ok && go_up(above))
		ok = write_entry(name_by_path("above", above), text);
	free(above);
	free(git);
	free(text);
	return ok;
}

bool
exposure_record(const char *path, struct buf *why)
{
	struct exposure *exposure = look_up(path);

	if (!exposure->is_exposed && clock_gettime(CLOCK_REALTIME, &exposure->since) < 0)
		return fail(why, "cannot read the clock: %m");
	exposure->is_exposed = true;
	if (exposure_folder() && write_entries(exposure)) {
		if (clock_is_later(&exposure->since, &latest))
			latest = exposure->since;
		return true;
	}
	if (exposure_folder() && file_is_disk_full(errno))
		return fail(
		    why, "cannot note in %s that cells may write %s: %m" SEE_RUNBOOK("disk-full"),
		    exposure_folder(), path);
	if (exposure_folder())
		log_warning("cannot note in %s that cells may write %s: %m" SEE_RUNBOOK("exposed"),
		            exposure_folder(), path);
	exposure->since = (struct timespec){0};
	return true;
}

/* Files are dated by a clock that lags by up to one tick. */
void
exposure_settle(void)
{
	static const struct timespec pause = {.tv_nsec = 200000};
	struct timespec coarse, fine;

	while (clock_gettime(CLOCK_REALTIME_COARSE, &coarse) == 0 &&
	       clock_gettime(CLOCK_REALTIME, &fine) == 0 && !clock_is_later(&coarse, &latest) &&
	       !clock_is_later(&latest, &fine))
		(void)nanosleep(&pause, NULL);
}

const char *
exposure_root(const char *path)
{
	char *at = xstrdup(path);
	const char *root = NULL;

	do
		if (look_up(at)->is_exposed)
			root = look_up(at)->path;
	while (go_up(at));
	free(at);
	return root;
}

static bool
has_entry(const char *kind, const char *path)
{
	struct exposure entry = {0};

	if (exposure_folder())
		read_entry(name_by_path(kind, path), &entry);
	return entry.is_exposed;
}

bool
exposure_lies_below(const char *folder)
{
	return has_entry("above", folder);
}

bool
exposure_had_repository(const char *folder)
{
	return has_entry("repository", folder);
}

static bool
is_dated_truly(const char *path)
{
	char *folder = path_parent(path);
	bool found = file_is_local(folder);

	free(folder);
	return found;
}

/* Writing, renaming and linking all set the change time. */
static bool
predates(const char *path, const struct exposure *exposure, bool with_folders)
{
	char *at = xstrdup(path);
	struct stat status;
	bool is_older = is_dated_truly(path);

	do
		is_older = is_older && lstat(at, &status) == 0 &&
		           !clock_is_later(&status.st_ctim, &exposure->since);
	while (with_folders && go_up(at) && strlen(at) > strlen(exposure->path));
	free(at);
	return is_older;
}

bool
exposure_allows(const char *pointer, const char *target, bool is_relative)
{
	char *at = xstrdup(pointer);
	bool ok = true;

	do {
		const struct exposure *exposure = look_up(at);

		ok = !exposure->is_exposed || path_is_within(target, at) ||
		     predates(pointer, exposure, is_relative);
	} while (ok && go_up(at));
	free(at);
	return ok;
}

static void
free_exposure(void *node)
{
	free(((struct exposure *)node)->path);
	free(node);
}

void
exposure_forget(void)
{
	tdestroy(known, free_exposure);
	known = NULL;
}
