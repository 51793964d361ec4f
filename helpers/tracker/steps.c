#include "helpers/tracker/steps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/nofollow.h"
#include "helpers/tracker/pack.h"
#include "helpers/tracker/progress.h"

/* The second name of a file that keeps its inode, after its staged file's name. */
#define ASIDE "-old"

/* A name in an open folder, and what is there. The mode is 0 if nothing is. */
struct spot {
	int folder;
	const char *name;
	struct stat status;
};

int
steps_open_parent(int root, const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');
	char *parent = slash ? xstrndup(path, slash - path) : xstrdup(".");
	int fd = nofollow_open_beneath(root, parent, O_PATH | O_DIRECTORY);

	*name = slash ? slash + 1 : path;
	free(parent);
	return fd;
}

static struct spot
look_at(int root, const char *path)
{
	struct spot spot;

	spot.folder = steps_open_parent(root, path, &spot.name);
	if (spot.folder < 0 ||
	    fstatat(spot.folder, spot.name, &spot.status, AT_SYMLINK_NOFOLLOW) < 0)
		spot.status = (struct stat){0};
	return spot;
}

/* The same, but first makes the folders on the way that somebody has removed. */
static struct spot
make_way(int root, const char *path)
{
	struct spot spot = look_at(root, path);

	if (spot.folder >= 0 || errno != ENOENT || spot.name == path)
		return spot;

	char *above = xstrndup(path, spot.name - path - 1);
	struct spot parent = make_way(root, above);

	if (parent.folder >= 0 && mkdirat(parent.folder, parent.name, ACCESSPERMS) == 0)
		spot = look_at(root, path);
	fd_close(&parent.folder);
	free(above);
	return spot;
}

static bool
is_as_planned(const struct step *step, const struct stat *status)
{
	return (status->st_mode & S_IFMT) == (step->old_mode & S_IFMT) &&
	       (!S_ISREG(status->st_mode) || (status->st_size == step->old_size &&
	                                      clock_is_same(&status->st_mtim, &step->old_mtime)));
}

/* No rename can put a folder in a file's place, or the reverse. */
static bool
must_remove(const struct step *step)
{
	return step->old_mode && (!step->mode || S_ISDIR(step->mode) != S_ISDIR(step->old_mode));
}

/* A folder with somebody else's files stays. If a file is to replace it, put_new() fails. */
static bool
remove_old(int root, const struct step *step)
{
	struct spot spot = look_at(root, step->path);
	bool is_folder = S_ISDIR(step->old_mode);
	bool ok = !spot.status.st_mode ||
	          (is_as_planned(step, &spot.status) &&
	           (unlinkat(spot.folder, spot.name, is_folder ? AT_REMOVEDIR : 0) == 0 ||
	            errno == ENOTEMPTY));

	fd_close(&spot.folder);
	return ok || step->mode;
}

static bool
set_mode(int root, const struct step *step)
{
	int fd = nofollow_open_beneath(root, step->path, O_PATH);
	struct stat status;
	bool ok = fd >= 0 && fstat(fd, &status) == 0 &&
	          (status.st_mode & S_IFMT) == (step->mode & S_IFMT) &&
	          (status.st_mode == step->mode || chmod(FD_PATH(fd), step->mode & ALLPERMS) == 0);

	fd_close(&fd);
	return ok;
}

static bool
is_planned_file(int fd, const struct step *step)
{
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && is_as_planned(step, &status);
}

/*
 * Gives the old file the name `aside`, and the path to the staged file. A name that is replaced,
 * and not exchanged, shows as deleted in its holders' /proc, so that is only for want of an
 * exchange.
 */
static bool
set_aside(const struct spot *staged, const char *aside, const struct spot *target)
{
	int folder = staged->folder;

	if ((linkat(folder, staged->name, folder, aside, 0) == 0 || errno == EEXIST) &&
	    renameat2(folder, aside, target->folder, target->name, RENAME_EXCHANGE) == 0)
		return unlinkat(folder, staged->name, 0) == 0;
	if (unlinkat(folder, aside, 0) < 0 ||
	    linkat(target->folder, target->name, folder, aside, 0) < 0)
		log_warning("a file that is in use is replaced, and not rewritten: %m");
	return renameat(folder, staged->name, target->folder, target->name) == 0;
}

/*
 * Whoever has the old file open, or knows it by another name, must see the new contents. The path
 * has the staged file meanwhile, so it is whole at every instant.
 */
static bool
replace_contents(const struct step *step, const struct spot *staged, const struct spot *target)
{
	int flags = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	char *aside = xasprintf("%s" ASIDE, staged->name);
	int new = openat(staged->folder, staged->name, O_RDONLY | flags);
	const struct stat *wanted = &staged->status;
	bool ok = set_aside(staged, aside, target);
	int old = ok ? openat(staged->folder, aside, O_WRONLY | flags) : -1;

	/* If this fails, the path has the right contents all the same. */
	if (new >= 0 && is_planned_file(old, step) &&
	    extent_copy((struct extent){new, 0, wanted->st_size}, old, 0) &&
	    ftruncate(old, wanted->st_size) == 0 && fchmod(old, step->mode & ACCESSPERMS) == 0 &&
	    futimens(old, (struct timespec[]){wanted->st_atim, wanted->st_mtim}) == 0)
		(void)renameat(staged->folder, aside, target->folder, target->name);
	fd_close(&old);
	fd_close(&new);
	free(aside);
	return ok;
}

/* Another of the file's names has had its turn, or a killed tracker has got this far. */
static bool
is_done_already(const struct step *step, const struct spot *staged, const struct spot *target)
{
	return step->keeps_inode && target->status.st_size == staged->status.st_size &&
	       clock_is_same(&target->status.st_mtim, &staged->status.st_mtim);
}

static bool
move_staged(int root, const struct step *step, const struct spot *target)
{
	struct spot staged = look_at(root, step->staged);
	bool is_free = !target->status.st_mode && (!step->old_mode || must_remove(step)), ok;

	if (!staged.status.st_mode)
		ok = (target->status.st_mode & S_IFMT) == (step->mode & S_IFMT);
	else if (!is_free && (!step->old_mode || !is_as_planned(step, &target->status)))
		ok = is_done_already(step, &staged, target);
	else if (step->keeps_inode && !is_free)
		ok = replace_contents(step, &staged, target);
	else
		ok = renameat(staged.folder, staged.name, target->folder, target->name) == 0;
	fd_close(&staged.folder);
	return ok && (!step->is_move || set_mode(root, step));
}

static bool
put_new(int root, const struct step *step)
{
	struct spot target = make_way(root, step->path);
	bool ok = target.folder >= 0;

	if (ok && S_ISDIR(step->mode))
		ok = S_ISDIR(target.status.st_mode) ||
		     mkdirat(target.folder, target.name, 0700) == 0;
	else if (ok && *step->staged)
		ok = move_staged(root, step, &target);
	else if (ok)
		ok = is_as_planned(step, &target.status) && set_mode(root, step);
	fd_close(&target.folder);
	return ok;
}

/* Folders get their modes last, since a read-only one would refuse its contents. */
void
steps_take(int root, const struct step *steps, size_t count, struct strlist *left)
{
	for (size_t i = count; i-- > 0;)
		if (must_remove(&steps[i]) && !remove_old(root, &steps[i]))
			strlist_add(left, steps[i].path);
	for (size_t i = 0; i < count; i++) {
		if (steps[i].mode && !put_new(root, &steps[i]))
			strlist_add(left, steps[i].path);
		progress_report("putting files in place", i, count);
	}
	for (size_t i = count; i-- > 0;)
		if (S_ISDIR(steps[i].mode) && !set_mode(root, &steps[i]) &&
		    !strlist_contains(left, steps[i].path))
			strlist_add(left, steps[i].path);
}

/* A staged file that is the last name of moved contents stays, so that nothing is lost. */
void
steps_clean_up(int root, const struct step *steps, size_t count)
{
	for (const struct step *step = steps; step < steps + count; step++) {
		if (!*step->staged)
			continue;

		struct spot staged = look_at(root, step->staged);
		char *aside = xasprintf("%s" ASIDE, staged.name);

		if (staged.status.st_mode && !(step->is_move && staged.status.st_nlink == 1))
			(void)unlinkat(staged.folder, staged.name, 0);
		if (step->keeps_inode && staged.folder >= 0)
			(void)unlinkat(staged.folder, aside, 0);
		fd_close(&staged.folder);
		free(aside);
	}
}
