#include "worker/sandbox/view.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/nofollow.h"
#include "common/path.h"
#include "protocol/secrets.h"

#define MAX_LINKS 40
#define MAX_SECRETS 4096

static const char *const system_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/nix/store",
    "/var/cache/fontconfig",
    "/sys/devices/system/cpu",
};

static struct strlist private_in_etc;

static int
note_if_private(const char *path, const struct stat *status, int type, struct FTW *where UNUSED)
{
	if (type == FTW_NS || S_ISLNK(status->st_mode) || (status->st_mode & S_IROTH))
		return FTW_CONTINUE;
	if (access(path, R_OK) == 0 || access(path, X_OK) == 0)
		strlist_add(&private_in_etc, path);
	return FTW_SKIP_SUBTREE;
}

/* A sandbox takes root's capabilities away, but root still owns /etc/shadow. */
void
view_survey(void)
{
	static bool done;

	if (!done && nftw("/etc", note_if_private, 16, FTW_PHYS | FTW_ACTIONRETVAL) < 0)
		fatal("cannot look through /etc: %m");
	done = true;
}

/* Takes over both strings. */
static void
add(struct view *view, enum view_kind kind, char *path, char *source)
{
	if ((view->count & (view->count + 1)) == 0)
		view->entries =
		    xreallocarray(view->entries, 2 * view->count + 1, sizeof(*view->entries));
	view->entries[view->count++] = (struct view_entry){kind, path, source, NULL};
}

static void
add_in_place(struct view *view, enum view_kind kind, const char *path)
{
	add(view, kind, xstrdup(path), xstrdup(path));
}

/*
 * Like realpath(3), but it guards each link that it follows, which a cell could otherwise point
 * elsewhere for the next session. NULL if there is no such file.
 */
static char *
follow(struct view *view, const char *path, bool shown)
{
	struct buf done = {0};
	char *rest = xstrdup(path), target[PATH_MAX];
	int links = 0;

	for (const char *at = rest; links <= MAX_LINKS && *(at += strspn(at, "/"));) {
		size_t len = strcspn(at, "/"), parent = done.len;
		const char *name = at;

		at += len;
		if (len <= 2 && strspn(name, ".") >= len) {
			if (len == 2 && done.len > 0)
				buf_truncate(&done, strrchr(buf_string(&done), '/') - done.data);
			continue;
		}
		buf_printf(&done, "/%.*s", (int)len, name);
		ssize_t got = readlink(buf_string(&done), target, sizeof(target) - 1);
		if (got < 0 && errno == EINVAL)
			continue;
		/* Python's path may lead into an archive. */
		if (got < 0 && errno == ENOTDIR && shown) {
			buf_truncate(&done, parent);
			break;
		}
		if (got < 0) {
			if (shown)
				add_in_place(view, VIEW_MISSING, buf_string(&done));
			links = MAX_LINKS + 1;
			break;
		}
		target[got] = '\0';
		links++;
		add_in_place(view, VIEW_GUARDED, buf_string(&done));
		if (shown)
			add(view, VIEW_LINK, xstrdup(buf_string(&done)), xstrdup(target));
		buf_truncate(&done, target[0] == '/' ? 0 : parent);
		replace_string(&rest, xasprintf("%s/%s", target, at));
		at = rest;
	}
	free(rest);
	/* The root itself is never shown, though an interpreter may name it as its prefix. */
	if (links <= MAX_LINKS && done.len > 0)
		return buf_take(&done);
	buf_free(&done);
	return NULL;
}

static void
add_existing(struct view *view, enum view_kind kind, const char *path)
{
	char *real = follow(view, path, kind == VIEW_READ_ONLY);

	if (real)
		add(view, kind, real, xstrdup(real));
}

static void
add_all(struct view *view, enum view_kind kind, const struct strlist *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		add_existing(view, kind, paths->items[i]);
}

static void
add_own(struct view *view, const struct launch *launch, const char *name)
{
	add(view, VIEW_WRITABLE, launch_path(launch, name), launch_host_path(launch, name));
}

static bool
holds_shown(const struct view *view, const char *folder)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].kind == VIEW_READ_ONLY &&
		    path_is_within(view->entries[i].path, folder))
			return true;
	return false;
}

static void
add_secret(struct view *view, const char *workspace, const char *name)
{
	char *path = path_absolute(workspace, name), *real = realpath(path, NULL);

	/* A virtual environment may be called .env, and `read_only` may show a secret. */
	if (real && path_is_within(real, workspace) && strcmp(real, workspace) != 0 &&
	    !holds_shown(view, real))
		add_existing(view, VIEW_HIDDEN, path);
	free(real);
	free(path);
}

static bool
add_secrets(struct view *view, const char *workspace, struct buf *why)
{
	DIR *folder = opendir(workspace);
	size_t count = 0;

	if (!folder)
		return fail(why, "cannot look for secrets in %s: %m", workspace);
	for (const struct dirent *entry; (errno = 0, entry = readdir(folder));)
		if (is_secret_path(entry->d_name) && ++count <= MAX_SECRETS)
			add_secret(view, workspace, entry->d_name);
	bool ok =
	    (errno == 0 || fail(why, "cannot look for secrets in %s: %m", workspace)) &&
	    (count <= MAX_SECRETS ||
	     fail(why, "%s has over %d files with secret names to hide", workspace, MAX_SECRETS));
	closedir(folder);
	return ok;
}

/* With "/" before every other character, so that a folder is directly followed by its contents. */
static int
compare(const void *left, const void *right)
{
	const struct view_entry *a = left, *b = right;
	const unsigned char *p = (unsigned char *)a->path, *q = (unsigned char *)b->path;

	for (; *p && *p == *q; p++)
		q++;
	if (*p == *q)
		return (int)b->kind - (int)a->kind;
	return (*p == '/' ? 1 : *p * 2) - (*q == '/' ? 1 : *q * 2);
}

/* A workspace that holds the home has the user's start-up files, so a missing path adds no risk. */
static bool
holds_home(const char *folder)
{
	char *home = realpath(getenv("HOME") ?: "", NULL);
	bool holds = home && path_is_within(home, folder);

	free(home);
	return holds;
}

static bool
has_effect(const struct view_entry *entry)
{
	const struct view_entry *above = entry->within;

	if (entry->kind == VIEW_MISSING)
		return above && above->kind == VIEW_WRITABLE &&
		       strcmp(above->path, above->source) == 0 && !holds_home(above->path);
	if (!above)
		return entry->kind != VIEW_HIDDEN && entry->kind != VIEW_GUARDED;
	if (strcmp(above->path, entry->path) == 0 || above->kind == VIEW_LINK)
		return false;
	if (entry->kind == VIEW_WRITABLE)
		return true;
	/* Inside a folder mounted from elsewhere, this path shows nothing of the host's. */
	if (strcmp(above->path, above->source) != 0)
		return entry->kind == VIEW_READ_ONLY || entry->kind == VIEW_LINK;
	if (above->kind == VIEW_HIDDEN || entry->kind == VIEW_LINK)
		return false;
	return entry->kind == VIEW_HIDDEN || above->kind == VIEW_WRITABLE;
}

static void
simplify(struct view *view)
{
	const struct view_entry *above = NULL;
	size_t kept = 0;

	qsort(view->entries, view->count, sizeof(*view->entries), compare);
	for (size_t i = 0; i < view->count; i++) {
		struct view_entry entry = view->entries[i];
		const struct view_entry *next = i + 1 < view->count ? &view->entries[i + 1] : NULL;

		while (above && !path_is_within(entry.path, above->path))
			above = above->within;
		entry.within = above;
		/* A workspace that is itself guarded must still be visible. */
		if (entry.kind == VIEW_GUARDED && next && strcmp(next->path, entry.path) == 0 &&
		    next->kind == VIEW_WRITABLE)
			entry.kind = VIEW_READ_ONLY;
		if (has_effect(&entry)) {
			view->entries[kept] = entry;
			above = &view->entries[kept++];
		} else {
			free(entry.path);
			free(entry.source);
		}
	}
	view->count = kept;
}

/* A cell could put a link at a missing path, and the next session would be shown its target. */
static bool
check_nothing_missing(const struct view *view, struct buf *why)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].kind == VIEW_MISSING)
			return fail(
			    why,
			    "%s is on the interpreter's path or in read_only, and lies inside the "
			    "workspace, but is not there; make it, or stop naming it",
			    view->entries[i].path);
	return true;
}

bool
view_compose(const struct launch *launch, const struct policy *policy, const struct strlist *needed,
             int documents, struct view *view, struct buf *why)
{
	*view = (struct view){.documents = documents};
	for (size_t i = 0; i < COUNT_OF(system_paths); i++)
		add_existing(view, VIEW_READ_ONLY, system_paths[i]);
	if (launch->network)
		add_existing(view, VIEW_READ_ONLY, "/etc/resolv.conf");
	add_all(view, VIEW_READ_ONLY, needed);
	add_all(view, VIEW_READ_ONLY, &policy->shown);
	add_all(view, VIEW_GUARDED, &policy->guarded);
	add_all(view, VIEW_HIDDEN, &policy->hidden);
	add_all(view, VIEW_HIDDEN, &private_in_etc);

	add_own(view, launch, FOLDER_WORKSPACE);
	add_own(view, launch, FOLDER_HOME);
	if (launch->isolation == ISOLATION_LANDLOCK)
		add_own(view, launch, FOLDER_TMP);
	if (launch->isolation == ISOLATION_NAMESPACES && policy->keeper)
		add(view, VIEW_READ_ONLY, xstrdup(SANDBOX_KEEPER), xstrdup(policy->keeper));
	if (launch->has_documents && documents < 0)
		add(view, VIEW_READ_ONLY, launch_path(launch, FOLDER_DOCUMENTS),
		    launch_host_path(launch, FOLDER_DOCUMENTS));
	if (launch->workspace && policy->hide_secrets && !add_secrets(view, launch->workspace, why))
		return false;
	simplify(view);
	return check_nothing_missing(view, why);
}

void
view_free(struct view *view)
{
	for (size_t i = 0; i < view->count; i++) {
		free(view->entries[i].path);
		free(view->entries[i].source);
	}
	free(view->entries);
}

int
view_open(const char *path)
{
	return nofollow_open(path, O_PATH | O_NOFOLLOW);
}
