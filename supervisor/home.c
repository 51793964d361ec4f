#include "supervisor/home.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/strlist.h"
#include "protocol/errors.h"
#include "supervisor/janitor.h"
#include "supervisor/kernel/confinement.h"

#define UNUSABLE SEE_RUNBOOK("home-unusable")

static int lock = -1;
static char *home; /* NULL for a private one, which is `scratch` */

/* This supervisor's own, so that a dead one's janitor cannot remove a live one's sessions. */
static char *scratch;

bool
home_secure_folder(const char *path, struct buf *why)
{
	struct stat status;

	if (!file_make_folders(path, 0700) || stat(path, &status) < 0)
		return fail(why, "cannot make the folder %s: %m" UNUSABLE, path);
	if (!S_ISDIR(status.st_mode))
		return fail(why, "%s is not a folder" UNUSABLE, path);
	if (status.st_uid != geteuid())
		return fail(why, "%s belongs to another user (uid %u)" UNUSABLE, path,
		            status.st_uid);
	if (status.st_mode & S_ISVTX)
		return fail(why, "%s is shared by all users: name a folder inside it" UNUSABLE,
		            path);
	if ((status.st_mode & ACCESSPERMS) != 0700 && chmod(path, 0700) < 0)
		return fail(why, "cannot make %s private: %m" UNUSABLE, path);
	return true;
}

static bool
take_lock(const char *state, struct buf *why)
{
	char *path = xasprintf("%s/lock", state);
	bool ok = true;

	lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	/* Not flock(), which a child that we have just forked would hold after our death. */
	if (lock < 0 || lockf(lock, F_TLOCK, 0) < 0)
		ok = lock >= 0 && (errno == EAGAIN || errno == EACCES)
		         ? fail(why, "already running on %s" SEE_RUNBOOK("already-running"), state)
		         : fail(why, "cannot lock %s: %m" UNUSABLE, path);
	free(path);
	return ok;
}

/* Only what has the name that we give, since the user may keep other things here. */
static void
remove_leftovers(const char *sessions)
{
	DIR *folder = opendir(sessions);

	if (!folder) {
		log_warning("cannot list %s: %m", sessions);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		char *path = xasprintf("%s/%s", sessions, entry->d_name);

		if (starts_with(entry->d_name, "cellar-") && strcmp(path, scratch) != 0)
			janitor_remove(path, NULL, NULL);
		free(path);
	}
	closedir(folder);
}

static bool
make_scratch(const char *parent, struct buf *why)
{
	char *real = realpath(parent, NULL);

	if (real)
		scratch = path_absolute(real, "cellar-XXXXXX");
	free(real);
	if (!scratch || !mkdtemp(scratch))
		return fail(why, "cannot make a folder in %s: %m" UNUSABLE, parent);
	confinement_hide(scratch);
	if (janitor_start(scratch))
		return true;
	fail(why, "cannot run the program \"janitor\": %m" SEE_RUNBOOK("out-of-resources"));
	if (rmdir(scratch) < 0)
		log_warning("cannot remove %s: %m", scratch);
	return false;
}

bool
home_open(const struct places *places, struct buf *why)
{
	char *sessions = xasprintf("%s/sessions", places->state);
	bool ok = home_secure_folder(places->state, why) && take_lock(places->state, why) &&
	          home_secure_folder(sessions, why) && make_scratch(sessions, why);

	replace_string(&home, xstrdup(places->state));
	confinement_hide(places->state);
	confinement_hide(places->run);
	if (ok) {
		replace_string(&sessions, path_parent(scratch));
		remove_leftovers(sessions);
	}
	free(sessions);
	return ok;
}

bool
home_open_held(const char *state, const char *id, struct buf *why)
{
	char *own = xasprintf("%s/durable/%s", state, id);
	bool ok = home_open(&(struct places){.state = own}, why);

	replace_string(&home, xstrdup(state));
	free(own);
	return ok;
}

char *
home_path(const char *name)
{
	return xasprintf("%s/%s", home ?: scratch, name);
}

bool
home_open_private(struct buf *why)
{
	const char *temporary = getenv("TMPDIR");

	return make_scratch(temporary && temporary[0] == '/' ? temporary : "/tmp", why);
}

char *
home_session_folder(void)
{
	static unsigned long count;

	return xasprintf("%s/%lu", scratch, ++count);
}

void
home_close(void)
{
	janitor_stop();
	fd_close(&lock);
	replace_string(&scratch, NULL);
}
