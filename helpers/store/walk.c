#include "helpers/store/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/path.h"
#include "common/tree_copy.h"
#include "protocol/secrets.h"

bool
walk_fail(struct walk *walk)
{
	const char *cause = strerror(errno);

	return database_fail(walk->db, FAULT_OTHER, "cannot %s %s: %s", walk->verb,
	                     buf_string(&walk->path), cause);
}

bool
walk_list(struct walk *walk, int folder, struct strlist *names)
{
	if (walk->depth > TREE_MAX_DEPTH)
		return database_fail(walk->db, FAULT_OTHER,
		                     "cannot %s folders that are nested more than %d deep: %s",
		                     walk->verb, TREE_MAX_DEPTH, buf_string(&walk->path));
	bool ok = file_list_and_close(fcntl(folder, F_DUPFD_CLOEXEC, 0), names) || walk_fail(walk);

	strlist_sort(names);
	return ok;
}

/* A path above the folder does not count, since a managed workspace is in the hidden home. */
static void
protect(struct walk *walk, const char *path)
{
	if (path_is_within(path, buf_string(&walk->path)))
		strlist_add(&walk->protected, path);
}

/* Protects where the path leads, or would if it were there, and each link on the way. */
static void
protect_route(struct walk *walk, const char *path)
{
	struct strlist links = {0};
	char *end = path_trace(path, &links, NULL);

	for (size_t i = 0; i < links.count; i += 2)
		protect(walk, links.items[i]);
	protect(walk, end);
	strlist_free(&links);
	free(end);
}

static void
protect_what_secrets_link_to(struct walk *walk)
{
	const char *folder = buf_string(&walk->path);
	struct strlist names = {0};

	walk_list(walk, walk->top, &names);
	for (size_t i = 0; i < names.count; i++) {
		if (!is_secret_path(names.items[i]))
			continue;
		char *path = path_absolute(folder, names.items[i]), *real = realpath(path, NULL);

		if (real && strcmp(real, path) != 0 && strcmp(real, folder) != 0 &&
		    path_is_within(real, folder))
			protect_route(walk, path);
		free(real);
		free(path);
	}
	strlist_free(&names);
}

bool
walk_begin(struct walk *walk, struct database *db, const struct workspace *workspace,
           const char *verb)
{
	*walk = (struct walk){db, verb, .protects_secrets = workspace->protects_secrets};
	buf_add_string(&walk->path, workspace->folder);
	walk->top = open(workspace->folder, O_RDONLY | O_DIRECTORY | WALK_OPEN_FLAGS);

	char *real = walk->top < 0 ? NULL : realpath(workspace->folder, NULL);

	if (!real)
		return walk_fail(walk);
	buf_clear(&walk->path);
	buf_add_string(&walk->path, real);
	free(real);
	for (size_t i = 0; i < workspace->protected.count; i++)
		protect_route(walk, workspace->protected.items[i]);
	if (walk->protects_secrets)
		protect_what_secrets_link_to(walk);
	/* Keep the root as "", so that appending "/name" gives no double slash. */
	if (walk->path.len == 1)
		buf_clear(&walk->path);
	return !db->fault;
}

void
walk_end(struct walk *walk)
{
	fd_close(&walk->top);
	buf_free(&walk->path);
	strlist_free(&walk->protected);
}

void
walk_enter(struct walk *walk, const char *name)
{
	buf_add_char(&walk->path, '/');
	buf_add_string(&walk->path, name);
	walk->depth++;
}

void
walk_leave(struct walk *walk)
{
	buf_truncate(&walk->path, strrchr(buf_string(&walk->path), '/') - walk->path.data);
	walk->depth--;
}

enum protection
walk_protection(struct walk *walk)
{
	const char *path = buf_string(&walk->path);
	enum protection protection = PROTECTION_NONE;

	if (walk->depth == 1 && walk->protects_secrets && is_secret_path(strrchr(path, '/') + 1))
		return PROTECTION_WHOLE;
	for (size_t i = 0; i < walk->protected.count; i++) {
		if (path_is_within(path, walk->protected.items[i]))
			return PROTECTION_WHOLE;
		if (path_is_within(walk->protected.items[i], path))
			protection = PROTECTION_BELOW;
	}
	return protection;
}
