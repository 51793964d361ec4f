/*
 * What the R code calls, through .C(): every argument is an array, which R copies in and out.
 * Kinds of job, fields and outcomes go by name, so that their numbers stay in channel.h alone.
 */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/log.h"
#include "worker/copies.h"
#include "worker/forker.h"
#include "worker/jobs.h"
#include "worker/r/console.h"
#include "worker/system.h"
#include "worker/worker_calls.h"

/* Declares an exported function, and begins its definition. */
#define ROUTINE(name, ...)                                                                         \
	__attribute__((visibility("default"))) void cellar_##name(__VA_ARGS__);                    \
	void cellar_##name(__VA_ARGS__)

#define NOT_STARTED 127

static const char *const job_names[] = {
    [JOB_ENVIRONMENT] = "environment", [JOB_EXECUTE] = "execute",
    [JOB_INSPECT] = "inspect",         [JOB_COMPLETE] = "complete",
    [JOB_DESCRIBE] = "describe",       [JOB_IS_COMPLETE] = "is_complete",
    [JOB_FINISH] = "finish",           [JOB_COPY] = "copy",
};

static const char *const field_names[] = {
    [RECORD_RESULT_DATA] = "result_data", [RECORD_ERROR_NAME] = "name",
    [RECORD_ERROR_MESSAGE] = "message",   [RECORD_TRACEBACK] = "traceback",
    [RECORD_ANSWER] = "answer",
};

static const char *const outcome_names[] = {
    [OUTCOME_OK] = "ok",
    [OUTCOME_RAISED] = "raised",
    [OUTCOME_EXITED] = "exited",
    [OUTCOME_REFUSED] = "refused",
};

static struct job job;
static char *cwd_before;

static int
number_of(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (names[i] && strcmp(names[i], name) == 0)
			return (int)i;
	fatal("the kernel has nothing called %s", name);
}

/* A routine can return a string only in the space of the string that its caller passed. */
static void
give_text(char *out, const char *text)
{
	snprintf(out, strlen(out) + 1, "%s", text);
}

ROUTINE(prepare, void)
{
	struct buf why = {0};

	if (!forker_prepare(&why))
		fatal("%s", buf_string(&why));
	console_find();
}

/* Returns in each worker. */
ROUTINE(serve_forks, char **needed, const int *count, char **step_line)
{
	static struct strlist paths;

	for (int i = 0; i < *count; i++)
		strlist_add(&paths, needed[i]);
	if (fflush(NULL) != 0 || setvbuf(stdout, NULL, _IONBF, 0) != 0)
		fatal("cannot set up stdout: %m");
	jobs_init(forker_serve(&paths));
	console_install(*step_line);
}

ROUTINE(ready, void)
{
	copies_ready();
}

/* R's own seed comes from the clock and the pid, and sandboxes all have the same pids. */
ROUTINE(draw_seed, int *seed)
{
	if (getrandom(seed, sizeof(*seed), 0) != sizeof(*seed))
		fatal("cannot draw a seed: %m");
	*seed &= INT_MAX;
}

ROUTINE(next_job, char **kind, int *size, int *cursor, int *silent, int *can_ask)
{
	while (!jobs_next(&job))
		continue;
	if (job.kind >= COUNT_OF(job_names) || !job_names[job.kind])
		fatal("the supervisor is of another version");
	give_text(*kind, job_names[job.kind]);
	*size = (int)job.len;
	*cursor = (int)job.cursor;
	*silent = !!(job.flags & JOB_SILENT);
	*can_ask = !!(job.flags & (JOB_STDIN | JOB_PIPED));
}

ROUTINE(job_text, char *bytes)
{
	memcpy(bytes, job.text, job.len);
}

ROUTINE(apply_environment, void)
{
	struct strlist entries = {0};

	strlist_split(&entries, job.text, job.len, '\0');
	for (size_t i = 0; i < entries.count; i++) {
		char *name = entries.items[i], *equals = strchr(name, '=');

		if (equals)
			*equals = '\0';
		if ((equals ? setenv(name, equals + 1, true) : unsetenv(name)) < 0)
			log_warning("cannot set %s: %m", name);
	}
	strlist_free(&entries);
}

/* Changes folder until the job ends. A failure becomes the job's error message. */
ROUTINE(enter_cwd, int *ok)
{
	*ok = true;
	if (job.cwd_len == 0)
		return;

	char *folder = xstrndup(job.cwd, job.cwd_len);
	/* NULL if the folder has been deleted, and then there is nowhere to go back to. */
	cwd_before = getcwd(NULL, 0);
	if (chdir(folder) < 0) {
		char *why = xasprintf("cannot enter the cwd %s: %m", folder);

		jobs_put(RECORD_ERROR_MESSAGE, why, strlen(why));
		free(why);
		*ok = false;
	}
	free(folder);
}

ROUTINE(open, const int *can_ask, const int *is_result)
{
	console_open(*can_ask, *is_result);
}

ROUTINE(take_events, int *interrupted, int *quit, int *status)
{
	struct console_events events = console_take_events();

	*interrupted = events.interrupted;
	*quit = events.quit;
	*status = events.status;
}

ROUTINE(has_result, int *answer)
{
	*answer = console_has_result();
}

ROUTINE(put, char **field, const char *bytes, const int *len)
{
	jobs_put(number_of(*field, field_names, COUNT_OF(field_names)), bytes, *len);
}

ROUTINE(finish, char **outcome, const int *exit_code, const int *lineno)
{
	if (cwd_before && chdir(cwd_before) < 0)
		fprintf(stderr, "cannot return to %s: %m\n", cwd_before);
	replace_string(&cwd_before, NULL);
	jobs_finish(number_of(*outcome, outcome_names, COUNT_OF(outcome_names)), *exit_code,
	            *lineno);
}

/* A failure is reported on stderr, and the cell continues. */
ROUTINE(display, char **json)
{
	struct buf answer = {0};
	int socket = worker_call_send(WORKER_CALL_DISPLAY, *json, strlen(*json));

	if (socket < 0) {
		fprintf(stderr, "cannot display a plot: %m\n");
		return;
	}
	while (!worker_call_await(socket, &answer))
		continue;
	if (answer.len == 0 || answer.data[0] != WORKER_CALL_DONE)
		fprintf(stderr, "cannot display a plot: %s\n",
		        answer.len > 0 ? buf_string(&answer) + 1 : "there was no answer");
	fd_close(&socket);
	buf_free(&answer);
}

ROUTINE(copy, int *is_copy, int *reseed)
{
	/* Otherwise both processes would write R's buffered data. A failure shows at close. */
	(void)fflush(NULL);

	struct copy made = copies_make(&job, NULL, false);
	*is_copy = made.is_copy;
	*reseed = !!(made.flags & JOB_RESEED);
}

ROUTINE(system, char **command, int *exit_code)
{
	int status = system_interruptibly(*command);

	*exit_code = status < 0          ? NOT_STARTED
	             : WIFEXITED(status) ? WEXITSTATUS(status)
	                                 : WTERMSIG(status);
}

ROUTINE(guard, char **kind, char **message)
{
	jobs_guard(*kind, *message);
}

/* Ends the process, unless its temporary files may be shared, or .Last fails. */
ROUTINE(quit, void)
{
	if (!(job.flags & JOB_SHARED))
		console_quit();
}

ROUTINE(exit, void)
{
	_exit(fflush(NULL) != 0);
}
