/* The checks that only look at the machine. */
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/doctor/checks.h"
#include "common/alloc.h"
#include "common/path.h"

/*
 * A session takes several descriptors and processes, so a few hundred sessions would reach these.
 */
#define FEW_DESCRIPTORS 2048
#define FEW_PROCESSES 1024

static bool
could_be_made(const char *path, struct buf *text)
{
	char *parent = path_parent(path);

	while (access(parent, F_OK) < 0 && errno == ENOENT && strcmp(parent, "/") != 0)
		replace_string(&parent, path_parent(parent));
	bool ok = access(parent, W_OK | X_OK) == 0 ||
	          fail(text, "%s cannot be made in %s: %m\n", path, parent);
	free(parent);
	return ok;
}

/* Applies the supervisor's conditions on a folder. The supervisor tightens a loose mode itself. */
static bool
is_usable(const char *path, struct buf *text)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno == ENOENT ? could_be_made(path, text) : fail(text, "%s: %m\n", path);
	if (!S_ISDIR(status.st_mode))
		return fail(text, "%s is not a folder\n", path);
	if (status.st_uid != geteuid())
		return fail(text, "%s belongs to another user (uid %u)\n", path, status.st_uid);
	if (status.st_mode & S_ISVTX)
		return fail(text, "%s is shared by all users\n", path);
	return access(path, W_OK) == 0 || errno == EACCES || fail(text, "%s: %m\n", path);
}

/* Without its runtime folder, the supervisor listens only in the home. */
static bool
has_lost_runtime_folder(const struct places *places)
{
	char *runtime = path_parent(places->run);
	bool is_lost =
	    strcmp(runtime, places->state) != 0 && access(runtime, F_OK) < 0 && errno == ENOENT;

	free(runtime);
	return is_lost;
}

static bool
has_room(const char *path, struct buf *text)
{
	struct statvfs disk;

	if (statvfs(path, &disk) < 0)
		return true;
	if (disk.f_files > 0 && disk.f_favail == 0)
		return fail(text, "\nthe disk of %s has no inodes left", path);
	return disk.f_blocks == 0 || disk.f_bavail > 0 ||
	       fail(text, "\nthe disk of %s is full", path);
}

enum grade
check_folders(struct doctor_context *context, struct finding *finding)
{
	const struct places *places = &context->places;
	struct buf *text = &finding->text;

	finding->remedy = "named sessions need folders of your own: give --home, or set "
	                  "XDG_STATE_HOME and XDG_RUNTIME_DIR";
	if (!places->state) {
		buf_add_string(text, "this user has no home directory");
		return GRADE_WARNING;
	}
	bool is_lost = has_lost_runtime_folder(places);

	if (!is_usable(places->state, text) || (!is_lost && !is_usable(places->run, text)))
		return GRADE_WARNING;
	buf_printf(text, "state in %s\nsockets in %s%s", places->state,
	           is_lost ? places->state : places->run,
	           is_lost ? "/run, since XDG_RUNTIME_DIR is gone" : "");
	finding->remedy = "close sessions, or free some room" SEE_RUNBOOK("disk-full");
	return has_room(places->state, text) ? GRADE_OK : GRADE_WARNING;
}

static enum grade
grade_socket(const char *path, struct finding *finding)
{
	const size_t longest = sizeof(((struct sockaddr_un *)0)->sun_path) - 1;
	struct stat status;

	buf_add_string(&finding->text, path ?: "there is no folder for it");
	if (!path)
		return GRADE_ABSENT;
	if (strlen(path) > longest) {
		buf_printf(&finding->text, " is too long: %zu bytes, of at most %zu", strlen(path),
		           longest);
		finding->remedy = "give a shorter --home, or set XDG_RUNTIME_DIR to a short path";
		return GRADE_WARNING;
	}
	if (stat(path, &status) == 0 && !S_ISSOCK(status.st_mode)) {
		buf_add_string(&finding->text, " is not a socket");
		finding->remedy = "move that file away";
		return GRADE_WARNING;
	}
	return GRADE_OK;
}

enum grade
check_socket(struct doctor_context *context, struct finding *finding)
{
	const char *given = context->options->flags[FLAG_SOCKET];
	struct places in_home;

	if (given || !context->places.state || !has_lost_runtime_folder(&context->places))
		return grade_socket(given ?: context->places.client_socket, finding);
	places_in_home(&context->places, &in_home);
	enum grade grade = grade_socket(in_home.client_socket, finding);

	places_free(&in_home);
	return grade;
}

/* A running supervisor has its own limits. A new supervisor would inherit this process's. */
static bool
read_limit(const struct doctor_context *context, int resource, struct rlimit *limit,
           struct buf *text)
{
	return prlimit(context->supervisor, resource, NULL, limit) == 0 ||
	       fail(text, "cannot read the limit: %m");
}

static enum grade
grade_limit(rlim_t limit, rlim_t few, const char *unit, struct buf *text)
{
	if (limit == RLIM_INFINITY)
		buf_printf(text, "no limit on %s", unit);
	else
		buf_printf(text, "at most %ju %s", (uintmax_t)limit, unit);
	if (limit >= few)
		return GRADE_OK;
	buf_add_string(text, ", and each session takes several");
	return GRADE_WARNING;
}

enum grade
check_descriptors(struct doctor_context *context, struct finding *finding)
{
	struct rlimit limit;

	if (!read_limit(context, RLIMIT_NOFILE, &limit, &finding->text))
		return GRADE_ABSENT;
	finding->remedy = "raise `ulimit -Hn`: nofile in limits.conf(5), or LimitNOFILE= in a unit";
	/* The hard limit, to which a supervisor raises its own. */
	return grade_limit(limit.rlim_max, FEW_DESCRIPTORS, "open files", &finding->text);
}

enum grade
check_processes(struct doctor_context *context, struct finding *finding)
{
	struct rlimit limit;

	if (!read_limit(context, RLIMIT_NPROC, &limit, &finding->text))
		return GRADE_ABSENT;
	finding->remedy = "raise `ulimit -u`: nproc in limits.conf(5), or LimitNPROC= in a unit";
	return grade_limit(limit.rlim_cur, FEW_PROCESSES, "processes and threads", &finding->text);
}

enum grade
check_systemd(struct doctor_context *context UNUSED, struct finding *finding)
{
	/* The test that sd_booted(3) documents. */
	bool booted = access("/run/systemd/system", F_OK) == 0;
	char *manager = xasprintf("/run/user/%u/systemd", geteuid());
	bool serves_user = booted && access(manager, F_OK) == 0;

	free(manager);
	if (serves_user) {
		buf_add_string(&finding->text, "running, and can start a supervisor on demand");
		return GRADE_OK;
	}
	buf_printf(&finding->text, "%s; cellar starts supervisors by itself",
	           booted ? "not running for this user" : "not running");
	if (booted)
		finding->remedy = "to use the user units, run `loginctl enable-linger`";
	return GRADE_ABSENT;
}
