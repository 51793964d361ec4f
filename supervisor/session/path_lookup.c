#include "supervisor/session/path_lookup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/path.h"
#include "supervisor/kernel/interpreters.h"
#include "supervisor/session/registry.h"

/* Each path is a digit for its list, the path itself and a NUL. */
void
path_lists_encode(const struct strlist *lists, size_t count, struct buf *out)
{
	for (size_t list = 0; list < count; list++) {
		for (size_t i = 0; i < lists[list].count; i++) {
			buf_add_char(out, (char)('0' + list));
			buf_add(out, lists[list].items[i], strlen(lists[list].items[i]) + 1);
		}
	}
}

void
path_lists_decode(const struct buf *text, struct strlist *lists, size_t count)
{
	for (size_t at = 0; at < text->len; at += strlen(text->data + at) + 1) {
		size_t list = text->data[at] - '0';

		if (list < count)
			strlist_add(&lists[list], text->data + at + 1);
	}
}

bool
path_lookup_is_needed(const struct session_options *options, const struct json *fields)
{
	return options->chooses_code || json_is_given(json_get(fields, "workspace")) ||
	       json_is_given(json_get(fields, "interpreter")) ||
	       json_is_given(json_get(fields, "interpreters"));
}

static bool
find_workspace(const struct json *fields, struct strlist *paths, struct buf *why)
{
	const char *path = json_string(json_get(fields, "workspace"));
	struct stat status;

	if (!path || path[0] != '/')
		return true;

	char *real = realpath(path, NULL);

	if (real)
		strlist_adopt(paths, real);
	if (!real || stat(real, &status) < 0)
		return fail(why, "cannot use the workspace %s: %m", path);
	return S_ISDIR(status.st_mode) || fail(why, "the workspace %s is not a directory", path);
}

static void
add_own(const struct session_options *options, const struct json *fields, struct strlist *paths)
{
	const char *program = json_string(json_get(fields, "interpreter"));

	if (backend_of(options->kernel))
		return;
	if (options->chooses_code)
		interpreter_paths_of(&options->template_key, paths);
	else if (program) /* An adopted session has no template key here. */
		interpreter_paths(program, LANGUAGE_PYTHON, paths);
}

static void
add_named(const struct json *fields, struct strlist *paths)
{
	JSON_FOREACH (program, json_get(fields, "interpreters"))
		interpreter_paths(json_string(program) ?: "", LANGUAGE_PYTHON, paths);
}

static void
add_configured(const char *workspace, struct strlist *paths)
{
	for (size_t i = 0; i < settings.kernel_count; i++) {
		struct template_key template_key;

		if (backend_of(settings.kernels[i].name))
			continue;
		template_key_init(&template_key, &settings.kernels[i], NULL);
		interpreter_paths_of(&template_key, paths);
		template_key_free(&template_key);
	}
	interpreter_search_paths(workspace, paths);
}

static void
add_missing(const struct strlist *paths, const char *workspace, struct strlist *missing)
{
	struct stat status;

	for (size_t i = 0; i < paths->count; i++)
		if (path_is_within(paths->items[i], workspace) &&
		    lstat(paths->items[i], &status) < 0 && errno == ENOENT)
			strlist_add(missing, paths->items[i]);
}

static void
find_interpreters(const struct session_options *options, const struct json *fields,
                  struct path_lookup *lookup)
{
	const char *workspace = path_lookup_first(lookup, PATHS_WORKSPACE);
	struct strlist *lists = lookup->lists;
	const struct session *other;

	add_own(options, fields, &lists[PATHS_OWN]);
	add_named(fields, &lists[PATHS_NAMED]);
	if (!workspace)
		return;
	add_configured(workspace, &lists[PATHS_CONFIGURED]);
	for (enum path_list list = PATHS_OWN; list <= PATHS_CONFIGURED; list++)
		add_missing(&lists[list], workspace, &lists[PATHS_MISSING]);
	TAILQ_FOREACH (other, &sessions, entry)
		add_missing(&other->options.interpreter_paths, workspace, &lists[PATHS_MISSING]);
}

void
path_lookup_for_new(const struct session_options *options, const struct json *fields,
                    struct forked_job_result *result)
{
	const char *interpreter = options->template_key.interpreter;
	struct path_lookup lookup = {0};

	if (!find_workspace(fields, &lookup.lists[PATHS_WORKSPACE], &result->text)) {
		result->code = ERROR_NOT_FOUND;
	} else {
		if (options->chooses_code && interpreter[0] == '/')
			strlist_adopt(&lookup.lists[PATHS_GRANT_NAME],
			              grants_name_interpreter(interpreter));
		/* Even with no sandbox, since a reload may turn that on meanwhile. */
		find_interpreters(options, fields, &lookup);
		path_lists_encode(lookup.lists, PATH_LISTS, &result->text);
	}
	path_lookup_free(&lookup);
}

void
path_lookup_for_adopted(const struct session_options *options, const struct json *fields,
                        struct forked_job_result *result)
{
	struct path_lookup lookup = {0};

	if (options->launch.workspace)
		strlist_add(&lookup.lists[PATHS_WORKSPACE], options->launch.workspace);
	find_interpreters(options, fields, &lookup);
	path_lists_encode(lookup.lists, PATH_LISTS, &result->text);
	path_lookup_free(&lookup);
}

void
path_lookup_for_join(const struct json *fields, struct forked_job_result *result)
{
	struct path_lookup lookup = {0};
	struct buf why = {0};

	/* A workspace that is not there is reported as differing from the session's. */
	(void)find_workspace(fields, &lookup.lists[PATHS_WORKSPACE], &why);
	add_named(fields, &lookup.lists[PATHS_NAMED]);
	path_lists_encode(lookup.lists, PATH_LISTS, &result->text);
	path_lookup_free(&lookup);
	buf_free(&why);
}

enum error_code
path_lookup_read(struct forked_job_result *result, struct path_lookup *lookup, struct buf *why)
{
	*lookup = (struct path_lookup){0};
	if (result->is_unfinished)
		buf_add_string(why, "cannot look up the paths of the workspace and interpreters: ");
	if (result->code)
		buf_add_string(why, buf_string(&result->text));
	else
		path_lists_decode(&result->text, lookup->lists, PATH_LISTS);
	return result->code;
}

static void
assume_program(const char *program, struct strlist *paths)
{
	if (!program || program[0] != '/')
		return;

	char *folder = path_parent(program);

	strlist_add(paths, program);
	if (ends_with(folder, "/bin"))
		strlist_adopt(paths, path_parent(folder));
	free(folder);
}

void
path_lookup_assume(const struct json *fields, struct path_lookup *lookup)
{
	assume_program(json_string(json_get(fields, "interpreter")), &lookup->lists[PATHS_OWN]);
	JSON_FOREACH (program, json_get(fields, "interpreters"))
		assume_program(json_string(program), &lookup->lists[PATHS_NAMED]);
}

const char *
path_lookup_first(const struct path_lookup *lookup, enum path_list list)
{
	return lookup->lists[list].count > 0 ? lookup->lists[list].items[0] : NULL;
}

void
path_lookup_free(struct path_lookup *lookup)
{
	for (enum path_list list = 0; list < PATH_LISTS; list++)
		strlist_free(&lookup->lists[list]);
}
