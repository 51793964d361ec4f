#include "worker/builder/ruleset.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/landlock.h"
#include "common/path.h"

#define ACCESS_READ                                                                                \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_TO_FILE                                                                             \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |                               \
	 LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)
#define ACCESS_WRITE (ACCESS_ALL & ~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK))

static const struct {
	const char *path;
	uint64_t access;
} fixed_rules[] = {
    {"/dev/null", ACCESS_TO_FILE},
    {"/dev/zero", ACCESS_TO_FILE},
    {"/dev/full", ACCESS_TO_FILE},
    {"/dev/random", ACCESS_READ},
    {"/dev/urandom", ACCESS_READ},
    {"/proc", ACCESS_READ},
    /* POSIX semaphores are files here. Their names are random, and listing is denied. */
    {"/dev/shm", ACCESS_TO_FILE | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REMOVE_FILE},
};

struct rules {
	int fd;
	uint64_t known; /* the kinds of access that this Linux has */
	const struct view *view;
	struct buf *why;
};

static bool
allow(const struct rules *rules, const char *path, uint64_t access)
{
	int fd = view_open(path);
	struct stat status;

	if (fd < 0)
		return errno == ENOENT || errno == EACCES ||
		       fail(rules->why, "cannot open %s: %m", path);
	bool ok = fstat(fd, &status) == 0;
	if (ok && !S_ISLNK(status.st_mode))
		ok = landlock_allow(rules->fd, fd,
		                    access & rules->known &
		                        (S_ISDIR(status.st_mode) ? ACCESS_ALL : ACCESS_TO_FILE));
	fd_close(&fd);
	return ok || fail(rules->why, "cannot give access to %s: %m", path);
}

/* The first entry at or below `path` that takes away some of `access`, or NULL. */
static const struct view_entry *
find_exception(const struct view *view, const char *path, uint64_t access)
{
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if ((access == ACCESS_WRITE ? entry->kind != VIEW_WRITABLE && entry->within &&
		                                  entry->within->kind == VIEW_WRITABLE
		                            : view_hides(entry)) &&
		    path_is_within(entry->path, path))
			return entry;
	return NULL;
}

/* Landlock rules only allow, so a folder that holds an exception is allowed entry by entry. */
static bool
allow_tree(const struct rules *rules, const char *path, uint64_t access)
{
	const struct view_entry *exception = find_exception(rules->view, path, access);

	if (!exception)
		return allow(rules, path, access);
	if (strcmp(exception->path, path) == 0)
		return true;

	DIR *folder = opendir(path);
	if (!folder)
		return fail(rules->why, "cannot list %s: %m", path);
	bool ok = allow(rules, path, LANDLOCK_ACCESS_FS_READ_DIR);
	for (const struct dirent *entry; ok && (entry = readdir(folder));) {
		char *child = xasprintf("%s/%s", path, entry->d_name);

		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			ok = allow_tree(rules, child, access);
		free(child);
	}
	closedir(folder);
	return ok;
}

static bool
allow_entry(const struct rules *rules, const struct view_entry *entry)
{
	if (entry->kind == VIEW_LINK || view_hides(entry))
		return true;
	if (entry->kind == VIEW_DEVICE)
		return allow(rules, entry->source, ACCESS_TO_FILE | LANDLOCK_ACCESS_FS_READ_DIR);
	return allow_tree(rules, entry->source,
	                  entry->kind == VIEW_WRITABLE ? ACCESS_WRITE : ACCESS_READ);
}

int
ruleset_build(const struct view *view, struct buf *why)
{
	struct rules rules = {.view = view, .why = why};
	bool ok = (rules.fd = landlock_create(&rules.known, why)) >= 0;

	for (size_t i = 0; ok && i < COUNT_OF(fixed_rules); i++)
		ok = allow(&rules, fixed_rules[i].path, fixed_rules[i].access);
	for (size_t i = 0; ok && i < view->count; i++)
		ok = allow_entry(&rules, &view->entries[i]);
	if (!ok)
		fd_close(&rules.fd);
	return rules.fd;
}
