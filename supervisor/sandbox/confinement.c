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

#define TRIAL_SECONDS 20

static struct policy policy;
static enum isolation isolation;
static struct buf refusal;      /* why no session can be confined, if that is so */
static bool trial_is_postponed; /* until there is room on the disk */

int
confinement_pack(const struct setup *setup)
{
	const struct buf *filter = filter_for(&setup->launch);
	struct setup whole = *setup;
	struct buf message = {0};

	if (!filter)
		return -1;
	whole.filter = *filter;
	setup_encode(&whole, &message);

	int fd = fd_of_memory(message.data, message.len);

	buf_free(&message);
	return fd;
}

static void
set_limits(struct launch *launch, int64_t memory_mb)
{
	/* These folders are memory too. */
	launch->tmp_bytes = (uint64_t)MIN(settings.tmp_mb, memory_mb ?: INT64_MAX) * MIB;
	launch->max_tasks = link_max_tasks(settings.processes);
	launch->memory_mb = memory_mb;
}

/* Blocks, as a rule for a few milliseconds. */
static bool
run_trial(char *argument, const struct setup *setup, struct buf *report)
{
	char *program = path_in_prefix(SANDBOX_PROGRAM);
	int input = confinement_pack(setup);
	struct subprocess trial;

	subprocess_init(&trial, NULL);
	if (input >= 0)
		subprocess_spawn(
		    &trial, &(struct spawn){(char *[]){program, argument, NULL}, (char *[]){NULL},
		                            (int[]){input, SUBPROCESS_OUTPUT, SUBPROCESS_OUTPUT}, 3,
		                            .orphan_signal = SIGKILL});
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
	struct setup setup = {.launch = {.folder = xstrdup(folder), .isolation = candidate}};
	struct buf report = {0};

	set_limits(&setup.launch, 0);
	bool ok = run_trial("trial", &setup, &report) && strcmp(buf_string(&report), "ok") == 0;

	if (ok)
		isolation = candidate;
	else
		buf_printf(why, "%s%s", why->len ? "; " : "",
		           report.len ? buf_string(&report) : "the trial died");
	setup_free(&setup);
	buf_free(&report);
	return ok;
}

static const char *
find_remedy(struct buf *remedy)
{
	bool found = run_trial("remedy", &(struct setup){0}, remedy) && remedy->len > 0;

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

/* The default paths too, since the user may run another supervisor there. */
static void
list_own_folders(struct strlist *folders)
{
	char *config = places_config(NULL), *cache = places_cache(), *exposed = places_exposed();
	struct buf why = {0};
	struct places places;

	if (places_find(NULL, &places, &why)) {
		strlist_add(folders, places.state);
		strlist_add(folders, places.run);
		places_free(&places);
	}
	if (config)
		strlist_adopt(folders, path_parent(config));
	if (cache)
		strlist_adopt(folders, cache);
	if (exposed) {
		strlist_adopt(folders, exposed);
		strlist_adopt(folders, places_undo());
	}
	if (settings.grants_folder)
		strlist_add(folders, settings.grants_folder);
	free(config);
	buf_free(&why);
}

/* These run outside any sandbox. */
static void
guard_helpers(void)
{
	for (size_t i = 0; i < settings.backend_count; i++) {
		char **entry = strlist_find_variable(&settings.backends[i].variables,
		                                     "CELLAR_BACKEND_COMMAND");
		const char *command = entry ? strchr(*entry, '=') + 1 : "";

		if (command[0] == '/')
			strlist_add(&policy.guarded, command);
	}
}

void
confinement_configure(void)
{
	strlist_free(&policy.shown);
	strlist_free(&policy.guarded);
	strlist_free(&policy.hidden);
	strlist_free(&policy.own);
	strlist_add_all(&policy.shown, &settings.read_only);
	strlist_adopt(&policy.shown, path_in_prefix("lib/cellar"));
	strlist_adopt(&policy.guarded, path_in_prefix("bin"));
	guard_helpers();
	strlist_add_all(&policy.hidden, home_hidden());
	strlist_add_all(&policy.hidden, &settings.hidden);
	if (settings.home)
		strlist_add(&policy.hidden, settings.home);
	/* A grant may be a link to somewhere else. */
	for (size_t i = 0; i < settings.grants.count; i++)
		if (settings.grants.items[i].file &&
		    readlink(settings.grants.items[i].file, &(char){0}, 1) > 0)
			strlist_add(&policy.hidden, settings.grants.items[i].file);
	if (settings.file)
		strlist_adopt(&policy.hidden, path_absolute(NULL, settings.file));
	list_own_folders(&policy.own);
	strlist_add_all(&policy.hidden, &policy.own);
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

bool
confinement_check_path(const char *path, const char *role, struct buf *why)
{
	bool ok = true;

	if (strcmp(path, "/") == 0 || strcmp(path, "/dev") == 0 || path_is_within(path, "/proc") ||
	    path_is_within(path, "/sys") || path_is_within(path, "/.cellar"))
		return fail(why, "%s cannot be the %s of a sandbox", path, role);
	for (size_t i = 0; ok && i < policy.hidden.count; i++) {
		char *hidden = realpath(policy.hidden.items[i], NULL);

		if (hidden && path_is_within(path, hidden))
			ok = fail(why, "the %s %s is in %s, which is hidden from cells", role, path,
			          hidden);
		free(hidden);
	}
	return ok;
}

static bool
check_trust(struct buf *why)
{
	if (settings.sandbox == SANDBOX_STRICT)
		return fail(why,
		            "this supervisor has --sandbox strict, so it opens no trusted session");
	return settings.sandbox == SANDBOX_OFF || settings.grants.is_built_in ||
	       fail(why, "this supervisor has grants, which a trusted session would escape");
}

enum error_code
confinement_plan(struct launch *launch, int64_t memory_mb, bool is_trusted, struct buf *why)
{
	set_limits(launch, memory_mb);
	if (is_trusted) {
		launch->isolation = ISOLATION_NONE;
		return check_trust(why) ? ERROR_NONE : ERROR_FORBIDDEN;
	}
	if (trial_is_postponed)
		choose_isolation();
	launch->isolation = isolation;
	if (refusal.len == 0)
		return ERROR_NONE;
	buf_add(why, refusal.data, refusal.len);
	return trial_is_postponed ? ERROR_STORAGE_FAILED : ERROR_SANDBOX_FAILED;
}

const struct policy *
confinement_policy(void)
{
	return &policy;
}

const struct strlist *
confinement_hidden(void)
{
	return &policy.hidden;
}

void
confinement_list_read_only(struct strlist *paths)
{
	strlist_add_all(paths, &policy.shown);
	strlist_add_all(paths, &policy.guarded);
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
confinement_put_read_only(const struct strlist *named, struct buf *out)
{
	put_paths(out, &policy.shown);
	put_paths(out, &policy.guarded);
	put_paths(out, named);
}
