#include "common/path.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/strlist.h"

char *
path_absolute(const char *base, const char *path)
{
	char *cwd = NULL;

	if (path[0] == '/')
		return xstrdup(path);
	if (!base && !(base = cwd = getcwd(NULL, 0)))
		fatal("cannot find the working directory, which %s is relative to: %m", path);
	char *joined = xasprintf("%s%s%s", base, ends_with(base, "/") ? "" : "/", path);
	free(cwd);
	return joined;
}

char *
path_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash != path ? xstrndup(path, slash - path) : xstrdup("/");
}

bool
path_is_within(const char *path, const char *folder)
{
	size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncmp(path, folder, len) == 0 && (path[len] == '/' || path[len] == '\0');
}

int
path_compare(const char *one, const char *other)
{
	const unsigned char *p = (const unsigned char *)one, *q = (const unsigned char *)other;

	for (; *p && *p == *q; p++)
		q++;
	return (*p == '/' ? 1 : *p * 2) - (*q == '/' ? 1 : *q * 2);
}

bool
path_is_within_any(const char *path, const struct strlist *folders)
{
	for (size_t i = 0; i < folders->count; i++)
		if (path_is_within(path, folders->items[i]))
			return true;
	return false;
}

/* Remembered, because an upgrade replaces the program under a running process. */
static char *prefix;

void
path_find_prefix(unsigned depth)
{
	replace_string(&prefix, realpath("/proc/self/exe", NULL));
	if (!prefix)
		fatal("cannot find where this program is installed: /proc/self/exe: %m");
	for (unsigned i = 0; i <= depth; i++)
		replace_string(&prefix, path_parent(prefix));
}

char *
path_in_prefix(const char *relative)
{
	if (!prefix)
		path_find_prefix(1);
	return path_absolute(prefix, relative);
}

static bool
is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *
path_find_program(const char *name)
{
	return path_find_program_in(name, getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");
}

char *
path_find_program_in(const char *name, const char *search)
{
	struct strlist folders = {0};
	char *found = NULL;

	if (strchr(name, '/'))
		return is_program(name) ? path_absolute(NULL, name) : NULL;
	strlist_split(&folders, search, strlen(search), ':');
	for (size_t i = 0; i < folders.count && !found; i++) {
		char *candidate = path_absolute(folders.items[i], name);

		if (is_program(candidate))
			found = path_absolute(NULL, candidate);
		free(candidate);
	}
	strlist_free(&folders);
	return found;
}

char *
path_normalize(const char *path)
{
	struct strlist parts = {0};
	struct buf out = {0};
	size_t root = path[0] == '/', fixed = root;

	buf_add(&out, "/", root);
	strlist_split(&parts, path, strlen(path), '/');
	for (size_t i = 0; i < parts.count; i++) {
		bool is_up = strcmp(parts.items[i], "..") == 0;

		if (is_up && out.len > fixed) {
			const char *slash = strrchr(buf_string(&out), '/');

			buf_truncate(&out, MAX(slash ? (size_t)(slash - out.data) : 0, root));
		} else if (strcmp(parts.items[i], ".") != 0 && !(is_up && root)) {
			buf_printf(&out, "%s%s", out.len > root ? "/" : "", parts.items[i]);
			fixed = is_up ? out.len : fixed;
		}
	}
	strlist_free(&parts);
	return buf_take(&out);
}

char *
path_resolve_existing(const char *path)
{
	char *real = realpath(path, NULL);

	if (real)
		return real;
	char *plain = path_normalize(path), *parent = path_parent(plain);

	replace_string(&parent, path_resolve_existing(parent));
	real = path_absolute(parent, strrchr(plain, '/') + 1);
	free(plain);
	free(parent);
	return real;
}

char *
path_trace(const char *path, struct strlist *links, int *error)
{
	struct buf done = {0};
	char *rest = xstrdup(path), target[PATH_MAX];
	int followed = 0;

	for (const char *at = rest; *(at += strspn(at, "/"));) {
		size_t len = strcspn(at, "/"), parent = done.len;
		const char *name = at;

		at += len;
		if (len <= 2 && strspn(name, ".") >= len) {
			if (len == 2 && done.len > 0)
				buf_truncate(&done, strrchr(buf_string(&done), '/') - done.data);
			continue;
		}
		buf_printf(&done, "/%.*s", (int)len, name);
		if (error && *error)
			continue;

		ssize_t got = readlink(buf_string(&done), target, sizeof(target) - 1);

		if (got < 0 || ++followed > MAX_LINKS) {
			if (error)
				*error = got >= 0 ? ELOOP : errno == EINVAL ? 0 : errno;
			continue;
		}
		target[got] = '\0';
		strlist_add(links, buf_string(&done));
		strlist_add(links, target);
		buf_truncate(&done, target[0] == '/' ? 0 : parent);
		replace_string(&rest, xasprintf("%s/%s", target, at));
		at = rest;
	}
	free(rest);
	if (done.len == 0)
		buf_add_char(&done, '/');
	return buf_take(&done);
}
