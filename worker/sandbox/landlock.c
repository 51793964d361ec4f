#include "worker/sandbox/landlock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/path.h"

/* Missing from older kernel headers. */
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)
#define SCOPE_ABSTRACT_SOCKETS 1
#define SCOPE_SIGNALS 2
struct ruleset {
	uint64_t files, network, scopes;
};

/* Before version 2 no file can be moved between folders, which breaks too many programs. */
#define OLDEST_VERSION 2
#define TRUNCATE_VERSION 3
#define SCOPE_VERSION 6

#define ACCESS_ALL ((ACCESS_TRUNCATE << 1) - 1)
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

static int
version(void)
{
	return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

static bool
add_rule(int ruleset, int file, uint64_t access)
{
	struct landlock_path_beneath_attr rule = {access, file};

	return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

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
		ok = add_rule(rules->fd, fd,
		              access & rules->known &
		                  (S_ISDIR(status.st_mode) ? ACCESS_ALL : ACCESS_TO_FILE));
	fd_close(&fd);
	return ok || fail(rules->why, "cannot give access to %s: %m", path);
}

static const struct view_entry *
hidden_under(const struct view *view, const char *path)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].kind == VIEW_HIDDEN &&
		    path_is_within(view->entries[i].path, path))
			return &view->entries[i];
	return NULL;
}

/* Landlock rules only allow, so a folder that holds a hidden path is allowed entry by entry. */
static bool
allow_reading(const struct rules *rules, const char *path)
{
	const struct view_entry *hidden = hidden_under(rules->view, path);

	if (!hidden)
		return allow(rules, path, ACCESS_READ);
	if (strcmp(hidden->path, path) == 0)
		return true;

	DIR *folder = opendir(path);
	if (!folder)
		return fail(rules->why, "cannot list %s: %m", path);
	bool ok = allow(rules, path, LANDLOCK_ACCESS_FS_READ_DIR);
	for (const struct dirent *entry; ok && (entry = readdir(folder));) {
		char *child = xasprintf("%s/%s", path, entry->d_name);

		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			ok = allow_reading(rules, child);
		free(child);
	}
	closedir(folder);
	return ok;
}

static bool
check_expressible(const struct view *view, struct buf *why)
{
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if (entry->within && entry->within->kind == VIEW_WRITABLE &&
		    entry->kind != VIEW_WRITABLE)
			return fail(
			    why,
			    "%s lies inside the workspace, where Landlock cannot %s; move it, %s"
			    "or make the namespaces sandbox work" SEE_RUNBOOK("no-sandbox"),
			    entry->path,
			    entry->kind == VIEW_HIDDEN ? "hide it" : "keep it read-only",
			    entry->kind == VIEW_HIDDEN ? "turn hide_secrets off for a secret, "
			                               : "");
	return true;
}

static bool
add_rules(const struct rules *rules)
{
	const struct view *view = rules->view;

	for (size_t i = 0; i < COUNT_OF(fixed_rules); i++)
		if (!allow(rules, fixed_rules[i].path, fixed_rules[i].access))
			return false;
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if ((entry->kind == VIEW_WRITABLE && !allow(rules, entry->source, ACCESS_WRITE)) ||
		    (entry->kind == VIEW_READ_ONLY && !allow_reading(rules, entry->source)))
			return false;
	return true;
}

static int
create(const struct ruleset *ruleset, struct buf *why)
{
	int fd = (int)syscall(SYS_landlock_create_ruleset, ruleset, sizeof(*ruleset), 0);

	if (fd < 0)
		fail(why, "cannot use Landlock: %m");
	return fd;
}

static bool
enforce(int fd, struct buf *why)
{
	return syscall(SYS_landlock_restrict_self, fd, 0) == 0 ||
	       fail(why, "cannot enforce Landlock's rules: %m");
}

enum error_code
landlock_confine(const struct view *view, struct buf *why)
{
	int abi = version();

	if (abi < OLDEST_VERSION) {
		fail(why,
		     abi < 0 ? "cannot use Landlock: %m" : "Landlock needs Linux 5.19 or later");
		return ERROR_SANDBOX_FAILED;
	}
	if (!check_expressible(view, why))
		return ERROR_UNSUPPORTED;

	struct ruleset ruleset = {
	    .files = abi < TRUNCATE_VERSION ? ACCESS_ALL & ~ACCESS_TRUNCATE : ACCESS_ALL,
	    .scopes = abi < SCOPE_VERSION ? 0 : SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS,
	};
	struct rules rules = {create(&ruleset, why), ruleset.files, view, why};
	bool ok = rules.fd >= 0 && add_rules(&rules) && enforce(rules.fd, why);

	fd_close(&rules.fd);
	return ok ? ERROR_NONE : ERROR_SANDBOX_FAILED;
}

bool
landlock_scope_sockets(struct buf *why)
{
	if (version() < SCOPE_VERSION)
		return true;
	int fd = create(&(struct ruleset){.scopes = SCOPE_ABSTRACT_SOCKETS}, why);
	bool ok = fd >= 0 && enforce(fd, why);

	fd_close(&fd);
	return ok;
}

bool
landlock_scope_signals(struct buf *why)
{
	if (version() < SCOPE_VERSION)
		return true;
	/* A layer that does not allow moving files between folders may forbid it. */
	struct ruleset ruleset = {.files = ACCESS_REFER, .scopes = SCOPE_SIGNALS};
	int fd = create(&ruleset, why), root = open("/", O_PATH | O_CLOEXEC);
	bool ok = fd >= 0 &&
	          ((root >= 0 && add_rule(fd, root, ACCESS_REFER)) ||
	           fail(why, "cannot give access to /: %m")) &&
	          enforce(fd, why);

	fd_close(&root);
	fd_close(&fd);
	return ok;
}
