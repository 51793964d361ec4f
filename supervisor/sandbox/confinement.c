#include "supervisor/sandbox/confinement.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "protocol/json_write.h"
#include "protocol/link.h"
#include "protocol/places.h"
#include "supervisor/base/home.h"
#include "supervisor/base/janitor.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/config/settings.h"
#include "supervisor/sandbox/filter.h"

#define MAX_INTERPRETER_PATHS 4096
#define TRIAL_SECONDS 20

static struct strlist interpreter_paths;
static struct policy policy;
static enum isolation isolation;
static struct buf refusal;      /* why no session can be confined, if that is so */
static bool trial_is_postponed; /* until there is room on the disk */

bool
confinement_encode(const struct launch *launch, struct buf *out)
{
	const struct buf *filter = filter_for(launch);
	struct policy whole = policy;

	if (!filter)
		return false;
	whole.filter = *filter;
	launch_encode(launch, &whole, out);
	return true;
}

static void
set_limits(struct launch *launch, int64_t memory_mb)
{
	/* These folders are memory too. */
	launch->tmp_bytes = (uint64_t)MIN(settings.tmp_mb, memory_mb ?: INT64_MAX) * MIB;
	launch->max_tasks = link_max_tasks(settings.processes);
}

/* Blocks, as a rule for a few milliseconds. `argument` may be NULL. */
static bool
run_trial(char *argument, const struct buf *message, struct buf *report)
{
	char *program = path_in_prefix("lib/cellar/trial");
	int input = fd_of_memory(message->data, message->len);
	struct subprocess trial;

	subprocess_init(&trial, NULL);
	if (input >= 0)
		subprocess_spawn(
		    &trial, &(struct spawn){(char *[]){program, argument, NULL}, (char *[]){NULL},
		                            (int[]){input, SUBPROCESS_OUTPUT, SUBPROCESS_OUTPUT}, 3,
		                            SIGKILL});
	else
		subprocess_fail(&trial);
	subprocess_set_deadline(&trial, TRIAL_SECONDS);
	subprocess_wait(&trial);

	char *how = subprocess_describe_end(&trial);
	bool ok = !trial.fault || fail(report, "%s %s", program, how);

	if (ok)
		buf_add_string(report, subprocess_output(&trial));
	subprocess_clear(&trial);
	fd_close(&input);
	free(how);
	free(program);
	return ok;
}

/* Before the trial, whose failure on a full disk would pass for a fault of the machine's. */
static bool
make_trial_folders(const char *folder)
{
	static const char *const names[] = {FOLDER_WORKSPACE, FOLDER_HOME, FOLDER_TMP};
	bool ok = true;

	for (size_t i = 0; ok && i < COUNT_OF(names); i++) {
		char *path = xasprintf("%s/%s", folder, names[i]);

		ok = file_make_folders(path, 0700) ||
		     fail(&refusal, "cannot make %s: %m" SEE_RUNBOOK("disk-full"), path);
		free(path);
	}
	return ok;
}

static bool
works(enum isolation candidate, const char *folder, struct buf *why)
{
	struct launch launch = {.folder = xstrdup(folder), .isolation = candidate};
	struct buf message = {0}, report = {0};

	set_limits(&launch, 0);
	bool ok = (confinement_encode(&launch, &message) ||
	           fail(&report, "cannot compile the seccomp filter: %m")) &&
	          run_trial(NULL, &message, &report) && strcmp(buf_string(&report), "ok") == 0;

	if (ok)
		isolation = candidate;
	else
		buf_printf(why, "%s%s", why->len ? "; " : "",
		           report.len ? buf_string(&report) : "the trial died");
	launch_free(&launch);
	buf_free(&message);
	buf_free(&report);
	return ok;
}

static const char *
find_remedy(struct buf *remedy)
{
	bool found = run_trial("remedy", &(struct buf){0}, remedy) && remedy->len > 0;

	return found ? buf_string(remedy) : "allow user namespaces";
}

static void
try_isolations(const char *folder)
{
	struct buf why = {0}, remedy = {0};

	if (works(ISOLATION_NAMESPACES, folder, &why))
		return;
	if (settings.sandbox == SANDBOX_AUTO && works(ISOLATION_LANDLOCK, folder, &why))
		log_warning(
		    "using Landlock, which promises less than namespaces: %s; %s" SEE_RUNBOOK(
		        "no-sandbox"),
		    buf_string(&why), find_remedy(&remedy));
	else
		buf_printf(&refusal,
		           "cells cannot be confined here (%s); %s, or give "
		           "--sandbox %s" SEE_RUNBOOK("no-sandbox"),
		           buf_string(&why), find_remedy(&remedy),
		           settings.sandbox == SANDBOX_STRICT ? "auto to try Landlock"
		                                              : "off to run them unconfined");
	if (refusal.len > 0)
		log_warning("%s", buf_string(&refusal));
	buf_free(&why);
	buf_free(&remedy);
}

static void
choose_isolation(void)
{
	buf_clear(&refusal);
	trial_is_postponed = false;
	if (settings.sandbox == SANDBOX_OFF)
		isolation = ISOLATION_NONE;
	/* Once namespaces have worked, a temporary shortage must not select weaker isolation. */
	if (settings.sandbox == SANDBOX_OFF || isolation == ISOLATION_NAMESPACES)
		return;
	char *folder = home_session_folder();

	trial_is_postponed = !make_trial_folders(folder);
	if (!trial_is_postponed)
		try_isolations(folder);
	janitor_remove(folder, NULL, NULL);
	free(folder);
}

/* Hide the default paths too, since the user may run another supervisor there. */
static void
hide_usual_places(void)
{
	char *config = places_config(NULL);
	struct buf why = {0};
	struct places places;

	if (places_find(NULL, &places, &why)) {
		strlist_add(&policy.hidden, places.state);
		strlist_add(&policy.hidden, places.run);
		places_free(&places);
	}
	if (config)
		strlist_adopt(&policy.hidden, path_parent(config));
	free(config);
	buf_free(&why);
}

void
confinement_configure(void)
{
	policy_free(&policy);
	policy.hide_secrets = settings.hide_secrets;
	strlist_add_all(&policy.shown, &settings.read_only);
	strlist_adopt(&policy.shown, path_in_prefix("lib/cellar"));
	strlist_adopt(&policy.guarded, path_in_prefix("bin"));
	/* A cell must not be able to change what another kernel runs outside its sandbox. */
	for (size_t i = 0; i < settings.kernel_count; i++) {
		const char *interpreter = settings.kernels[i].interpreter;

		if (interpreter && interpreter[0] == '/') {
			char *folder = path_parent(interpreter);

			strlist_adopt(&policy.guarded, ends_with(folder, "/bin")
			                                   ? path_parent(folder)
			                                   : xstrdup(interpreter));
			free(folder);
		}
	}
	strlist_add_all(&policy.hidden, home_hidden());
	strlist_add_all(&policy.hidden, &settings.hidden);
	if (settings.home)
		strlist_add(&policy.hidden, settings.home);
	if (settings.grants_folder)
		strlist_add(&policy.hidden, settings.grants_folder);
	/* A grant may be a link to somewhere else. */
	for (size_t i = 0; i < settings.grants.count; i++)
		if (settings.grants.items[i].file &&
		    readlink(settings.grants.items[i].file, &(char){0}, 1) > 0)
			strlist_add(&policy.hidden, settings.grants.items[i].file);
	if (settings.file)
		strlist_adopt(&policy.hidden, path_absolute(NULL, settings.file));
	hide_usual_places();
	choose_isolation();
}

enum isolation
confinement_isolation(void)
{
	return isolation;
}

const char *
confinement_name(void)
{
	return refusal.len > 0 ? NULL : isolation_name(isolation);
}

static bool
check_workspace(const char *workspace, struct buf *why)
{
	bool ok = true;

	if (strcmp(workspace, "/") == 0 || strcmp(workspace, "/dev") == 0 ||
	    path_is_within(workspace, "/proc") || path_is_within(workspace, "/sys"))
		return fail(why, "%s cannot be the workspace of a sandbox", workspace);
	for (size_t i = 0; ok && i < policy.hidden.count; i++) {
		char *hidden = realpath(policy.hidden.items[i], NULL);

		if (hidden && path_is_within(workspace, hidden))
			ok = fail(why, "the workspace %s is in %s, which is hidden from cells",
			          workspace, hidden);
		free(hidden);
	}
	return ok;
}

enum error_code
confinement_plan(struct launch *launch, int64_t memory_mb, struct buf *why)
{
	if (trial_is_postponed)
		choose_isolation();
	launch->isolation = isolation;
	set_limits(launch, memory_mb);
	if (refusal.len > 0) {
		buf_add(why, refusal.data, refusal.len);
		return trial_is_postponed ? ERROR_STORAGE_FAILED : ERROR_SANDBOX_FAILED;
	}
	if (isolation != ISOLATION_NONE && launch->workspace &&
	    !check_workspace(launch->workspace, why))
		return ERROR_FORBIDDEN;
	return ERROR_NONE;
}

void
confinement_note_interpreter(const char *paths, size_t len)
{
	struct strlist list = {0};

	strlist_split(&list, paths, len, '\0');
	for (size_t i = 0; i < list.count && interpreter_paths.count < MAX_INTERPRETER_PATHS; i++)
		if (list.items[i][0] == '/' && !strlist_contains(&interpreter_paths, list.items[i]))
			strlist_add(&interpreter_paths, list.items[i]);
	strlist_free(&list);
}

const struct strlist *
confinement_hidden(void)
{
	return &policy.hidden;
}

void
confinement_list_read_only(const struct launch *launch, struct strlist *paths)
{
	strlist_add_all(paths, &launch->guarded);
	strlist_add_all(paths, &policy.shown);
	strlist_add_all(paths, &policy.guarded);
	strlist_add_all(paths, &interpreter_paths);
}

static void
put_paths(struct buf *out, const struct strlist *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		json_put_string(out, NULL, paths->items[i]);
}

void
confinement_put_hidden(struct buf *out)
{
	put_paths(out, &policy.hidden);
}

void
confinement_put_read_only(const struct launch *launch, struct buf *out)
{
	struct strlist paths = {0};

	confinement_list_read_only(launch, &paths);
	put_paths(out, &paths);
	strlist_free(&paths);
}
