#include "supervisor/base/subprocess.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/base/forked_job.h"
#include "tests/unit/unit.h"

static unsigned ends;

static void
count_end(struct subprocess *process UNUSED)
{
	ends++;
}

static void
start_shell(struct subprocess *process, const char *script)
{
	subprocess_init(process, count_end);
	ck_assert(subprocess_spawn(
	    process, &(struct spawn){(char *[]){"/bin/sh", "-c", (char *)script, NULL}, NULL,
	                             (int[]){-1, SUBPROCESS_OUTPUT, SUBPROCESS_OUTPUT}, 3,
	                             .orphan_signal = SIGKILL}));
}

/* Waits in the loop, or in subprocess_wait(). */
static void
require_end(struct subprocess *process, int is_blocking, const char *description)
{
	if (is_blocking)
		subprocess_wait(process);
	while (process->is_running)
		ev_run(EV_DEFAULT, EVRUN_ONCE);
	char *how = subprocess_describe_end(process);

	REQUIRE_CONTAINS(how, description);
	ck_assert_uint_eq(ends, !is_blocking);
	free(how);
}

TEST_EACH(the_status_and_the_end_of_the_output_are_kept, 2)
{
	struct subprocess process;

	ck_assert(EV_DEFAULT);
	start_shell(&process, "seq 5000; echo last >&2; exit 3");
	require_end(&process, _i, "exited with status 3");
	REQUIRE_CONTAINS(subprocess_output(&process), "5000\nlast");
	ck_assert_uint_le(strlen(subprocess_output(&process)), 1500);
	subprocess_clear(&process);
}

TEST_EACH(a_program_that_ignores_sigterm_is_killed_after_its_grace, 2)
{
	struct subprocess process;

	ck_assert(EV_DEFAULT);
	start_shell(&process, "trap '' TERM; echo ready; exec sleep 60");
	while (!*subprocess_output(&process))
		ev_run(EV_DEFAULT, EVRUN_ONCE);
	process.grace = 0.01;
	subprocess_set_deadline(&process, 0.02);
	require_end(&process, _i, "did not finish in 0.02 seconds");
	ck_assert_int_eq(WTERMSIG(process.status), SIGKILL);
	subprocess_clear(&process);
}

TEST_EACH(a_failed_start_is_an_end_like_any_other, 2)
{
	struct subprocess process;

	subprocess_init(&process, count_end);
	ck_assert(
	    !subprocess_spawn(&process, &(struct spawn){.argv = (char *[]){"/absent", NULL}}));
	ck_assert_int_eq(errno, ENOENT);
	subprocess_kill(&process);
	ck_assert_uint_eq(ends, 0);
	require_end(&process, _i, "cannot be started: No such file");
	subprocess_clear(&process);
}

static void
answer(void *context UNUSED, struct forked_job_result *result)
{
	add_repeated(&result->text, "long answer ", 100000);
	result->code = ERROR_LIMIT;
}

static void
spin(void *context UNUSED, struct forked_job_result *result UNUSED)
{
	while (getppid() > 0)
		continue;
}

static void
die(void *context UNUSED, struct forked_job_result *result UNUSED)
{
	_exit(7);
}

static const struct {
	forked_job_function *work;
	double seconds;
	const char *text;
	bool is_unfinished;
} jobs[] = {
    {answer, 60, "long answer", false},
    {spin, 0.05, "did not finish in 0.05 seconds", true},
    {die, 60, "exited with status 7", true},
};

static void
check_job(void *context, struct forked_job_result *result)
{
	int i = *(int *)context;

	ck_assert_int_eq(result->code, ERROR_LIMIT);
	ck_assert(result->is_unfinished == jobs[i].is_unfinished);
	ck_assert(result->is_unfinished || result->text.len == 1200000);
	REQUIRE_CONTAINS(buf_string(&result->text), jobs[i].text);
	ends++;
}

TEST_EACH(a_forked_job_gives_its_result_or_the_reason_for_none, COUNT_OF(jobs))
{
	int i = _i;

	ck_assert(EV_DEFAULT);
	forked_job_set_deadline(forked_job_start(jobs[i].work, check_job, &i), jobs[i].seconds);
	ev_run(EV_DEFAULT, 0);
	ck_assert_uint_eq(ends, 1);
	ck_assert_uint_eq(forked_jobs_count(), 0);
}
