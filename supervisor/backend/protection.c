#include "supervisor/backend/protection.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/path.h"
#include "protocol/secrets.h"
#include "supervisor/config/settings.h"
#include "supervisor/sandbox/confinement.h"
#include "supervisor/session/path_lookup.h"

static void
add_if_inside(struct strlist *paths, const char *path, const char *workspace)
{
	char *real = realpath(path, NULL);

	if (real && path_is_within(real, workspace) && !strlist_contains(paths, real))
		strlist_add(paths, real);
	free(real);
}

static void
add_those_inside(struct strlist *paths, const struct strlist *all, const char *workspace)
{
	for (size_t i = 0; i < all->count; i++)
		add_if_inside(paths, all->items[i], workspace);
}

static bool
add_secrets(struct strlist *paths, const char *workspace)
{
	DIR *folder = opendir(workspace);

	if (!folder)
		return false;
	for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
		if (!is_secret_path(entry->d_name))
			continue;
		char *path = path_absolute(workspace, entry->d_name);

		add_if_inside(paths, path, workspace);
		free(path);
	}
	int cause = errno;

	closedir(folder);
	errno = cause;
	return !cause;
}

enum {
	READ_ONLY,
	HIDDEN,
	SECRETS,
	LISTS
};

void
protection_find(const struct launch *launch, struct forked_job_result *result)
{
	const char *workspace = launch->workspace;
	struct strlist read_only = {0}, lists[LISTS] = {0};

	confinement_list_read_only(launch, &read_only);
	add_those_inside(&lists[READ_ONLY], &read_only, workspace);
	add_those_inside(&lists[HIDDEN], confinement_hidden(), workspace);
	if (settings.hide_secrets && !add_secrets(&lists[SECRETS], workspace)) {
		fail(&result->text, "it cannot be searched for secrets: %m");
		result->code = ERROR_UNSUPPORTED;
	} else {
		path_lists_encode(lists, LISTS, &result->text);
	}
	strlist_free(&read_only);
	for (size_t i = 0; i < LISTS; i++)
		strlist_free(&lists[i]);
}

void
protection_read(const struct buf *text, struct protection *protection)
{
	struct strlist lists[LISTS] = {0};

	path_lists_decode(text, lists, LISTS);
	*protection = (struct protection){lists[READ_ONLY], lists[HIDDEN], lists[SECRETS]};
}

static bool
set_lines(struct helper *helper, const char *variable, const struct strlist *paths, struct buf *why)
{
	struct buf lines = {0};

	for (size_t i = 0; i < paths->count; i++)
		if (strchr(paths->items[i], '\n'))
			return fail(
			    why, "a file that must be protected there has a newline in its name");
	strlist_join(paths, "\n", &lines);
	helper_set(helper, variable, buf_string(&lines));
	buf_free(&lines);
	return true;
}

bool
protection_set_variables(const struct protection *protection, struct helper *helper,
                         struct buf *why)
{
	struct strlist hidden = {0};

	strlist_add_all(&hidden, &protection->hidden);
	strlist_add_all(&hidden, &protection->secrets);
	bool ok = set_lines(helper, "CELLAR_HIDDEN", &hidden, why) &&
	          set_lines(helper, "CELLAR_READ_ONLY", &protection->read_only, why);

	strlist_free(&hidden);
	return ok;
}

void
protection_free(struct protection *protection)
{
	strlist_free(&protection->read_only);
	strlist_free(&protection->hidden);
	strlist_free(&protection->secrets);
}
