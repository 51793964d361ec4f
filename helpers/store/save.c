#include "helpers/store/save.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "helpers/store/entry.h"

/* How often a name is tried that keeps turning into another kind of thing. */
#define MAX_ATTEMPTS 100

static struct hash save_folder(struct walk *walk, int folder, const struct hash *previous);

/* Whether any change after `now` is sure to give the file another ctime. */
static bool
is_settled(int fd, const struct stat *status, const struct timespec *now)
{
	if (!clock_has_ticked(&status->st_ctim, now))
		return false;
	/* A write to a mapping leaves the times alone, but no lease is given while one can come. */
	if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
		return errno != EAGAIN;
	return fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
}

static void
describe(struct entry *entry, const struct stat *status)
{
	entry->mode = entry_mode(status);
	entry->mtime = status->st_mtim;
}

/* Goes by the open file, since the name may be something else by now. */
static bool
read_opened(struct walk *walk, int fd, const struct entry *old, struct entry *entry)
{
	struct timespec now;
	struct stat status;

	if (clock_gettime(CLOCK_REALTIME_COARSE, &now) < 0 || fstat(fd, &status) < 0)
		return false;
	describe(entry, &status);
	if (S_ISDIR(status.st_mode)) {
		entry->content.hash = save_folder(
		    walk, fd, old && S_ISDIR(old->mode) ? &old->content.hash : &(struct hash){0});
		return true;
	}
	if (!S_ISREG(status.st_mode)) {
		errno = ENXIO;
		return false;
	}
	if (is_settled(fd, &status, &now)) {
		entry->ctime = status.st_ctim;
		entry->inode = status.st_ino;
	}
	return content_put_file(walk->db, fd, status.st_size, &entry->content);
}

static bool
read_link(int folder, struct entry *entry)
{
	static char target[PATH_MAX + 1];
	ssize_t len = readlinkat(folder, entry->name, target, PATH_MAX);

	if (len < 0)
		return false;
	target[len] = '\0';
	entry->target = target;
	return true;
}

/* False with errno. `old` is what had this name before, or NULL. */
static bool
try_entry(struct walk *walk, int folder, const char *name, const struct entry *old,
          struct list_writer *list)
{
	struct entry entry = {name, .target = ""};
	struct stat status;
	bool ok = true;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (!entry_is_storable(&status))
		return true;
	if (old && entry_is_current(old, &status)) {
		entry_add(list, old, true);
		return true;
	}
	describe(&entry, &status);
	if (S_ISLNK(status.st_mode)) {
		ok = read_link(folder, &entry);
	} else if (!S_ISFIFO(status.st_mode)) {
		int fd = openat(folder, name, O_RDONLY | WALK_OPEN_FLAGS);

		ok = fd >= 0 && read_opened(walk, fd, old, &entry);
		fd_close(&fd);
	}
	if (ok)
		entry_add(list, &entry,
		          old && !S_ISREG(entry.mode) &&
		              hash_equal(&old->content.hash, &entry.content.hash));
	return ok;
}

static void
save_entry(struct walk *walk, int folder, const char *name, const struct entry *old,
           struct list_writer *list)
{
	for (int attempt = 1; !try_entry(walk, folder, name, old, list) && errno != ENOENT;
	     attempt++) {
		bool was_replaced = errno == ELOOP || errno == EINVAL || errno == ENXIO;

		if (!was_replaced || attempt == MAX_ATTEMPTS) {
			walk_fail(walk);
			return;
		}
	}
}

static struct hash
save_folder(struct walk *walk, int folder, const struct hash *previous)
{
	struct list_writer list = {.db = walk->db};
	struct list_reader old_list;
	struct strlist names = {0};
	struct entry old;

	walk_list(walk, folder, &names);
	list_open(&old_list, walk->db, previous);

	bool has_old = entry_next(&old_list, &old);

	for (size_t i = 0; i < names.count && !walk->db->fault; i++) {
		const char *name = names.items[i];

		/* A listing repeats a name that was removed and made again meanwhile. */
		if (i > 0 && strcmp(name, names.items[i - 1]) == 0)
			continue;
		while (has_old && strcmp(old.name, name) < 0)
			has_old = entry_next(&old_list, &old);
		walk_enter(walk, name);
		if (walk_protection(walk) != PROTECTION_WHOLE)
			save_entry(walk, folder, name,
			           has_old && strcmp(old.name, name) == 0 ? &old : NULL, &list);
		walk_leave(walk);
	}
	list_close(&old_list);
	strlist_free(&names);
	return list_finish(&list);
}

bool
save_tree(struct database *db, const struct workspace *workspace, const struct hash *previous,
          struct hash *tree)
{
	struct walk walk;

	if (walk_begin(&walk, db, workspace, "store"))
		*tree = save_folder(&walk, walk.top, previous);
	walk_end(&walk);
	return !db->fault;
}
