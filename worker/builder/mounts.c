#include "worker/builder/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/mount_calls.h"
#include "common/path.h"
#include "protocol/documents.h"

#define PLAIN (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define READ_ONLY (PLAIN | MOUNT_ATTR_RDONLY)
#define DEVICE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY)
#define BYTES_PER_INODE 4096

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};

static const char *const links[][2] = {
    {"/dev/fd", "/proc/self/fd"},       {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
    {"/dev/ptmx", "pts/ptmx"},
};

/* What uid 0 could change, or learn, through /proc with no capability at all. */
#define PROC_DRIVERS "/proc/driver"
static const char *const proc_settings[] = {"/proc/sys", "/proc/irq", "/proc/bus", "/proc/fs"};
static const char *const proc_secrets[] = {
    "/proc/sysrq-trigger", "/proc/acpi",        "/proc/scsi",          "/proc/keys",
    "/proc/timer_list",    "/proc/slabinfo",    "/proc/vmallocinfo",   "/proc/kpageflags",
    "/proc/kpagecount",    "/proc/kpagecgroup", "/proc/dynamic_debug", "/proc/mtrr",
};

/* The working directory is the new root throughout, so `path + 1` names a path in the sandbox. */
static int open_or_make(const char *path, bool folder);

/* Opens the folder that is to hold `path`, and points *name at the rest. */
static int
open_parent(const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');

	*name = slash ? slash + 1 : path;
	char *parent = slash ? xstrndup(path, slash - path) : xstrdup(".");
	int fd = open_or_make(parent, true);

	free(parent);
	return fd;
}

static int
open_or_make(const char *path, bool folder)
{
	int fd = view_open(path);
	const char *name;

	if (fd >= 0 || errno != ENOENT)
		return fd;
	int parent = open_parent(path, &name);
	if (parent >= 0 &&
	    (folder ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0644, 0)) == 0)
		fd = view_open(path);
	fd_close(&parent);
	return fd;
}

/* Takes over `tree`, which is -1 if making it failed. */
static bool
attach(int tree, const char *path, bool folder, struct buf *why)
{
	int target = tree < 0 ? -1 : open_or_make(path + 1, folder);
	bool ok = (target >= 0 &&
	           sys_move_mount(tree, "", target, "",
	                          MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0) ||
	          fail(why, "cannot mount %s: %m", path);

	fd_close(&target);
	fd_close(&tree);
	return ok;
}

/* `source` is on the host if it is absolute, and otherwise in the new root. */
static bool
bind_path(const char *source, const char *path, unsigned flags, struct buf *why)
{
	struct mount_attr attributes = {.attr_set = flags};
	int fd = view_open(source), tree = -1;
	struct stat status = {0};

	if (fd >= 0 && fstat(fd, &status) == 0)
		tree = sys_open_tree(
		    fd, "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	if (tree >= 0 && sys_mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes) < 0)
		fd_close(&tree);
	fd_close(&fd);
	return attach(tree, path, S_ISDIR(status.st_mode), why);
}

/* `options` is keys and values in turn, and ends in NULL. */
static int
new_file_system(const char *type, const char *const *options, unsigned attributes)
{
	int context = sys_fsopen(type, FSOPEN_CLOEXEC), tree = -1;
	bool ok = context >= 0;

	for (; ok && *options; options += 2)
		ok = sys_fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0) == 0;
	if (ok && sys_fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		tree = sys_fsmount(context, FSMOUNT_CLOEXEC, attributes);
	fd_close(&context);
	return tree;
}

static bool
make_link(const char *path, const char *target, struct buf *why)
{
	const char *name;
	int parent = open_parent(path + 1, &name);
	bool ok = (parent >= 0 && (symlinkat(target, parent, name) == 0 || errno == EEXIST)) ||
	          fail(why, "cannot make the link %s: %m", path);

	fd_close(&parent);
	return ok;
}

static bool
hide(const char *path, enum view_kind kind, struct buf *why)
{
	struct stat status;

	if (lstat(path + 1, &status) < 0)
		return errno == ENOENT || errno == EACCES || fail(why, "cannot hide %s: %m", path);
	return bind_path(view_cover(kind, status.st_mode) + 1, path, READ_ONLY, why);
}

static bool
pin_parents(const struct view_entry *entry, struct strlist *pinned, struct buf *why)
{
	const char *slash = entry->path + strlen(entry->within->path);
	bool ok = true;

	while (ok && (slash = strchr(slash + 1, '/'))) {
		char *folder = xstrndup(entry->path, slash - entry->path);

		ok = strlist_contains(pinned, folder) || bind_path(folder + 1, folder, PLAIN, why);
		strlist_adopt(pinned, folder);
	}
	return ok;
}

static unsigned
flags_of(const struct view_entry *entry)
{
	return entry->kind == VIEW_WRITABLE ? PLAIN
	       : entry->kind == VIEW_DEVICE ? DEVICE
	                                    : READ_ONLY;
}

/*
 * The view was planned for the host's workspace. An isolated fork's copy may lack a path that the
 * host has gained since, and is then left as it is.
 */
static bool
mount_in_copy(const struct launch *launch, const struct view_entry *entry, struct strlist *pinned,
              struct buf *why)
{
	char *copy = launch_host_path(launch, FOLDER_WORKSPACE);
	char *source = xasprintf("%s%s", copy, entry->path + strlen(launch->workspace));
	bool is_missing =
	    lstat(source, &(struct stat){0}) < 0 && (errno == ENOENT || errno == ENOTDIR);
	bool ok = (is_missing && strcmp(source, copy) != 0) ||
	          ((!view_pins_parents(entry) || pin_parents(entry, pinned, why)) &&
	           (view_hides(entry) ? hide(entry->path, entry->kind, why)
	                              : bind_path(source, entry->path, flags_of(entry), why)));

	free(source);
	free(copy);
	return ok;
}

static bool
mount_entry(const struct launch *launch, const struct view_entry *entry, struct strlist *pinned,
            struct buf *why)
{
	if (entry->kind == VIEW_LINK)
		return make_link(entry->path, entry->source, why);
	if (launch->is_isolated && launch->workspace && strcmp(entry->path, entry->source) == 0 &&
	    path_is_within(entry->path, launch->workspace))
		return mount_in_copy(launch, entry, pinned, why);
	if (view_pins_parents(entry) && !pin_parents(entry, pinned, why))
		return false;
	/* A cell may have moved the folder that has it. */
	if (entry->kind == VIEW_SECRET && lstat(entry->path + 1, &(struct stat){0}) < 0)
		return fail(
		    why, "cannot hide the secret %s, which was there a moment ago: %m; try again",
		    entry->path);
	if (view_hides(entry))
		return hide(entry->path, entry->kind, why);
	return bind_path(entry->source, entry->path, flags_of(entry), why);
}

/*
 * The folders above a workspace are made in the sandbox, so what a cell wrote there would be lost.
 * Most lie in the new root, which ends up read-only. Returns the topmost ancestor that lies in a
 * writable folder, for free(3), or NULL.
 */
static char *
find_writable_ancestor(const char *workspace)
{
	static const char *const private[] = {"/tmp/", "/dev/shm/", SANDBOX_HOME "/"};

	for (size_t i = 0; workspace && i < COUNT_OF(private); i++) {
		const char *end = starts_with(workspace, private[i])
		                      ? strchr(workspace + strlen(private[i]), '/')
		                      : NULL;

		if (end)
			return xstrndup(workspace, end - workspace);
	}
	return NULL;
}

/* Covers a folder with an empty one, which *tree then holds, to be made read-only. */
static bool
cover(const char *path, int *tree, struct buf *why)
{
	*tree = new_file_system("tmpfs", (const char *[]){"mode", "755", NULL}, PLAIN);
	return attach(*tree < 0 ? -1 : fcntl(*tree, F_DUPFD_CLOEXEC, 0), path, true, why);
}

static bool
mount_view(const struct launch *launch, const struct view *view, struct buf *why)
{
	struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
	char *ancestor = find_writable_ancestor(launch->workspace);
	struct strlist pinned = {0};
	int tree = -1;
	bool ok = true;

	for (size_t i = 0; ok && i < view->count; i++) {
		if (ancestor && tree < 0 && path_is_within(view->entries[i].path, ancestor))
			ok = cover(ancestor, &tree, why);
		ok = ok && mount_entry(launch, &view->entries[i], &pinned, why);
	}
	if (ok && tree >= 0 && sys_mount_setattr(tree, "", AT_EMPTY_PATH, &read_only) < 0)
		ok = fail(why, "cannot make %s read-only: %m", ancestor);
	fd_close(&tree);
	free(ancestor);
	strlist_free(&pinned);
	return ok;
}

static bool
make_tmpdir(const struct launch *launch, struct buf *why)
{
	char *path = launch_path(launch, FOLDER_TMP);
	bool ok = mkdir(path + 1, 0700) == 0 || fail(why, "cannot make %s: %m", path);

	free(path);
	return ok;
}

/* Mounts the new root over the old root, which absolute paths still reach until leave_host(). */
static bool
begin_root(struct buf *why)
{
	int root = new_file_system("tmpfs", (const char *[]){"mode", "755", NULL}, PLAIN);
	bool ok = (root >= 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
	           sys_move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) == 0 &&
	           fchdir(root) == 0 && mkdir(".cellar", 0755) == 0 &&
	           mkdir(&NO_FOLDER[1], 0) == 0 && mknod(&NO_FILE[1], S_IFREG, 0) == 0 &&
	           mknod(&BLANK_FILE[1], S_IFREG | 0444, 0) == 0) ||
	          fail(why, "cannot make a new root: %m");

	fd_close(&root);
	return ok;
}

static bool
mount_dev(struct buf *why)
{
	static const char *const terminals[] = {"ptmxmode", "666", "mode", "600",
	                                        "max",      "256", NULL};

	for (size_t i = 0; i < COUNT_OF(devices); i++)
		if (!bind_path(devices[i], devices[i], DEVICE, why))
			return false;
	for (size_t i = 0; i < COUNT_OF(links); i++)
		if (!make_link(links[i][0], links[i][1], why))
			return false;
	return attach(new_file_system("devpts", terminals, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC),
	              "/dev/pts", true, why);
}

static bool
mount_proc(bool as_root, bool has_gpu, struct buf *why)
{
	if (!attach(new_file_system("proc", (const char *[]){NULL}, PLAIN | MOUNT_ATTR_NOEXEC),
	            "/proc", true, why))
		return false;
	for (size_t i = 0; as_root && i < COUNT_OF(proc_settings); i++)
		if (access(proc_settings[i] + 1, F_OK) == 0 &&
		    !bind_path(proc_settings[i] + 1, proc_settings[i], READ_ONLY, why))
			return false;
	for (size_t i = 0; as_root && i < COUNT_OF(proc_secrets); i++)
		if (!hide(proc_secrets[i], VIEW_HIDDEN, why))
			return false;
	if (!as_root || access(&PROC_DRIVERS[1], F_OK) < 0)
		return true;
	return has_gpu ? bind_path(&PROC_DRIVERS[1], PROC_DRIVERS, READ_ONLY, why)
	               : hide(PROC_DRIVERS, VIEW_HIDDEN, why);
}

static bool
mount_temporary(const char *path, uint64_t bytes, struct buf *why)
{
	char size[32], inodes[32];

	snprintf(size, sizeof(size), "%" PRIu64, bytes);
	snprintf(inodes, sizeof(inodes), "%" PRIu64, bytes / BYTES_PER_INODE);
	return attach(new_file_system("tmpfs",
	                              (const char *[]){"size", size, "nr_inodes", inodes, NULL},
	                              PLAIN),
	              path, true, why);
}

bool
mounts_replace(const char *path, const char *data, size_t len, struct buf *why)
{
	char *ours = xasprintf(".cellar/%s", basename(path));
	int shown = view_open(path + 1);
	int fd = open(ours, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	bool ok =
	    (fd >= 0 && fd_write_all(fd, data, len)) || fail(why, "cannot write %s: %m", path);
	struct stat status;

	if (ok && shown >= 0 && fstat(shown, &status) == 0 && !S_ISDIR(status.st_mode))
		ok = bind_path(ours, path, READ_ONLY, why);
	fd_close(&fd);
	fd_close(&shown);
	free(ours);
	return ok;
}

/* Frees `text`. */
static bool
replace_text(const char *path, char *text, struct buf *why)
{
	bool ok = mounts_replace(path, text, strlen(text), why);

	free(text);
	return ok;
}

static bool
name_user(struct buf *why)
{
	return replace_text("/etc/passwd",
	                    xasprintf("root:x:0:0::/root:/bin/sh\n" SANDBOX_USER
	                              ":x:%u:%u::" SANDBOX_HOME ":/bin/bash\n"
	                              "nobody:x:65534:65534::/:/bin/false\n",
	                              geteuid(), getegid()),
	                    why) &&
	       replace_text(
	           "/etc/group",
	           xasprintf("root:x:0:\n" SANDBOX_USER ":x:%u:\nnogroup:x:65534:\n", getegid()),
	           why);
}

static bool
leave_host(struct buf *why)
{
	struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};

	return (sys_mount_setattr(AT_FDCWD, ".", 0, &read_only) == 0 &&
	        syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
	        chdir("/") == 0) ||
	       fail(why, "cannot move into the new root: %m");
}

bool
mounts_build(const struct launch *launch, const struct view *view,
             const struct mounts_extras *extras, struct buf *why)
{
	return begin_root(why) && mount_dev(why) && mount_proc(extras->as_root, launch->gpu, why) &&
	       mount_temporary("/tmp", launch->tmp_bytes, why) &&
	       mount_temporary("/dev/shm", launch->tmp_bytes, why) &&
	       (!extras->home || mount_temporary(extras->home, launch->tmp_bytes, why)) &&
	       (!launch_private_parent(launch) || make_tmpdir(launch, why)) &&
	       mount_view(launch, view, why) &&
	       (extras->documents < 0 || attach(extras->documents, DOCUMENTS_PATH, true, why)) &&
	       make_link("/var/tmp", "/tmp", why) && name_user(why) &&
	       (!extras->add_files || extras->add_files(launch, why)) && leave_host(why);
}
