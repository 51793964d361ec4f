#include "supervisor/session/session.h"
#include "supervisor/base/heap.h"

#include <search.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "common/random.h"
#include "supervisor/local/runs.h"
#include "supervisor/session/attachments.h"

#define ASIDE_IDLE_SECONDS 10

struct session_list sessions = TAILQ_HEAD_INITIALIZER(sessions);

static void *by_name;
static size_t registered, allocated;

static int
compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

struct session *
session_find(const char *name)
{
	struct session **found = tfind(&name, &by_name, compare_names);

	return found ? *found : NULL;
}

static char *
invent_name(void)
{
	char name[] = "s-0123456789ab";

	do
		random_hex(name + 2, sizeof(name) - 2);
	while (session_find(name));
	return xstrdup(name);
}

/* Takes over `name`. */
static struct session *
allocate(char *name, const struct session_options *options)
{
	struct session *session = xcalloc(1, sizeof(*session));

	session->name = name;
	session->options = *options;
	session->state = SESSION_DOWN;
	session->generation = session->epoch = 1;
	TAILQ_INIT(&session->latecomers);
	TAILQ_INIT(&session->runs.list);
	TAILQ_INIT(&session->snapshots);
	TAILQ_INIT(&session->undo_steps);
	TAILQ_INIT(&session->queue);
	TAILQ_INIT(&session->waiters);
	for (enum stream stream = 0; stream < STREAMS; stream++)
		capture_init(&session->output[stream], options->max_output, options->truncation);
	allocated++;
	return session;
}

/* Takes over `name`. */
static struct session *
register_new(char *name, bool is_named, const struct session_options *options)
{
	struct session *session = allocate(name, options);

	session->is_named = is_named;
	if (!options->idle_timeout_given)
		session->options.idle_timeout = is_named ? settings.idle_timeout : 0;
	if (settings.is_remote)
		session->options.idle_timeout = 0;
	if (!tsearch(session, &by_name, compare_names))
		fatal("out of memory");
	TAILQ_INSERT_TAIL(&sessions, session, entry);
	registered++;
	return session;
}

struct session *
session_create(const char *name, const struct session_options *options)
{
	return register_new(name ? xstrdup(name) : invent_name(), name != NULL, options);
}

struct session *
session_create_unnamed(const char *invented, const struct session_options *options)
{
	return register_new(session_find(invented) ? invent_name() : xstrdup(invented), false,
	                    options);
}

struct session *
session_create_aside(struct session *principal)
{
	struct session_options options = {
	    .launch = {.isolation = principal->options.launch.isolation,
	               .tmp_bytes = principal->options.launch.tmp_bytes,
	               .max_tasks = principal->options.launch.max_tasks},
	    .idle_timeout = ASIDE_IDLE_SECONDS,
	    .max_output = principal->options.max_output,
	};

	template_key_copy(&options.template_key, &principal->options.template_key);
	principal->aside = allocate(xasprintf("%s (aside)", principal->name), &options);
	principal->aside->principal = principal;
	return principal->aside;
}

void
session_inherit(struct session *child, const struct session *parent)
{
	history_log_share(&child->history, &parent->history);
}

void
session_unregister(struct session *session)
{
	if (session->principal) {
		session->principal->aside = NULL;
		session->principal = NULL;
		return;
	}
	tdelete(session, &by_name, compare_names);
	TAILQ_REMOVE(&sessions, session, entry);
	registered--;
}

void
session_options_copy(struct session_options *copy, const struct session_options *options)
{
	*copy = *options;
	copy->kernel = xstrdup(options->kernel);
	copy->opening = xstrdup(options->opening);
	copy->documents.filter = xstrdup(options->documents.filter);
	template_key_copy(&copy->template_key, &options->template_key);
	copy->launch.folder = copy->launch.managed = NULL;
	copy->launch.workspace = xstrdup(options->launch.workspace);
	copy->folder = copy->workspace = NULL;
	LIST_INIT(&copy->limits.workers);
	copy->env = copy->host_functions = (struct strlist){0};
	strlist_add_all(&copy->host_functions, &options->host_functions);
	strlist_add_all(&copy->env, &options->env);
	copy->interpreter_paths = copy->launch.guarded = (struct strlist){0};
	strlist_add_all(&copy->interpreter_paths, &options->interpreter_paths);
	strlist_add_all(&copy->launch.guarded, &options->launch.guarded);
}

void
session_options_free(struct session_options *options)
{
	free(options->kernel);
	free(options->opening);
	free(options->documents.filter);
	template_key_free(&options->template_key);
	launch_free(&options->launch);
	strlist_free(&options->env);
	strlist_free(&options->interpreter_paths);
	strlist_free(&options->host_functions);
}

void
session_free(struct session *session)
{
	for (enum stream stream = 0; stream < STREAMS; stream++)
		capture_clear(&session->output[stream]);
	attachments_forget(session);
	strlist_free(&session->set_aside);
	history_log_free(&session->history);
	free(session->close_failure);
	runs_forget_all(session);
	session_options_free(&session->options);
	free(session->notice);
	free(session->name);
	free(session);
	allocated--;
	heap_trim_soon();
}

size_t
sessions_count(void)
{
	return registered;
}

bool
sessions_are_gone(void)
{
	return allocated == 0;
}

bool
session_check_workspace(const struct session *session, struct buf *why)
{
	const char *workspace = session->options.launch.workspace;

	return !workspace || !session->worker || worker_works_in(session->worker, workspace) ||
	       fail(why,
	            "the workspace %s has been moved, removed or replaced, and cells still work in "
	            "the old folder; put that back, or restart the session to work in a new one",
	            workspace);
}

void
session_add_notices(struct session *session, struct answer *answer, bool is_background)
{
	struct buf why = {0};

	if (!session_check_workspace(session, &why))
		answer_add_guard(answer, "files", buf_string(&why));
	buf_free(&why);
	if (is_background)
		return;
	if (session->notice)
		answer_add_guard(answer, "kernel", session->notice);
	replace_string(&session->notice, NULL);
}
