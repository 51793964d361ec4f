/* The builtin `cellar [FILE_TO_SOURCE ...]`, which makes bash a template and never returns. */
#include "common/alloc.h"
#include "common/log.h"
#include "worker/copies.h"
#include "worker/forker.h"
#include "worker/shell/bash.h"
#include "worker/shell/cell.h"
#include "worker/shell/children.h"
#include "worker/shell/environment.h"
#include "worker/shell/escapes.h"
#include "worker/shell/inherited.h"
#include "worker/shell/input.h"
#include "worker/shell/queries.h"
#include "worker/shell/reserve.h"
#include "worker/shell/sigint.h"

#define SHELL_NAME "bash"

/* Bash has no limits of its own, and overflows its stack. FUNCNEST still overrides the first. */
#define MAX_FUNCTION_DEPTH 2000
#define MAX_EVAL_DEPTH 1000

/* Leaves no sign of boot.sh, or of this builtin. */
static void
forget_boot_script(void)
{
	WORD_LIST *words =
	    make_word_list(make_word("-d"), make_word_list(make_word("cellar"), NULL));

	if (enable_builtin(words) != EXECUTION_SUCCESS)
		fatal("cannot remove the kernel's builtin");
	dispose_words(words);
	unset_bash_input(1);
	clear_unwind_protect_list(0);
	remember_args(NULL, 1);
	replace_string(&dollar_vars[0], xstrdup(SHELL_NAME));
	executing_builtin = 0;
}

static void
preload(const WORD_LIST *files)
{
	for (; files; files = files->next) {
		const char *path = files->word->word;

		/* The file's status is ignored: many such files end in a test that fails. */
		if (access(path, R_OK) < 0)
			fatal("cannot preload %s: %m", path);
		source_file(path, 0);
	}
	/* A preload's EXIT trap would act on things that all sessions share. */
	restore_default_signal(EXIT_TRAP);
}

static void
prepare_template(const WORD_LIST *preloads)
{
	struct buf why = {0};

	if (!forker_prepare(&why))
		fatal("%s", buf_string(&why));
	forget_boot_script();
	funcnest_max = funcnest_max ?: MAX_FUNCTION_DEPTH;
	evalnest_max = sourcenest_max = MAX_EVAL_DEPTH;
	environment_note_given();
	preload(preloads);
	bind_variable("_", SHELL_NAME, 0);
	set_exit_status(EXECUTION_SUCCESS);

	children_install();
	escapes_install();
	inherited_install();
	input_install();
	reserve_install();
	sigint_install();
}

/* Returns in a worker. The plan follows the preloaded files, so there are no sources to name. */
static void
serve_forks(void)
{
	jobs_init(reserve_take(forker_serve(&(struct strlist){0})));
	set_sigchld_handler();
	sigint_hold();
	environment_enter_session();
	input_enter_session();
	inherited_forget();
}

static void
make_copy(const struct job *job)
{
	struct copy copy = copies_make(job, NULL, false);

	if (copy.is_copy) {
		environment_enter_copy(copy.flags & JOB_RESEED);
		if (copy.flags & JOB_TAKE_OVER)
			inherited_adopt();
		else
			inherited_forget();
		copies_ready();
	}
}

static noreturn void
finish(const struct job *job)
{
	if (!(job->flags & JOB_SHARED))
		run_exit_trap();
	_exit(0);
}

static noreturn void
serve_jobs(void)
{
	struct job job;

	jobs_ready();
	for (;;) {
		/* With an EXIT trap set, bash only notes a fatal signal. */
		CHECK_TERMSIG;
		if (!jobs_next(&job))
			continue;
		switch (job.kind) {
		case JOB_EXECUTE:
			inherited_refresh();
			input_allow(job.flags & JOB_STDIN);
			cell_run(&job);
			input_allow(false);
			break;
		case JOB_ENVIRONMENT:
			environment_apply(job.text, job.len);
			break;
		case JOB_COPY:
			make_copy(&job);
			break;
		case JOB_FINISH:
			finish(&job);
		default:
			queries_answer(&job);
		}
	}
}

static int
cellar_builtin(WORD_LIST *preloads)
{
	prepare_template(preloads);
	serve_forks();
	serve_jobs();
}

/* What `enable -f` looks for. */
__attribute__((visibility("default"))) struct builtin cellar_struct = {
    .name = "cellar",
    .function = cellar_builtin,
    .flags = BUILTIN_ENABLED,
    .long_doc = (char *[]){"Serve as a template for Cellar's kernels.", NULL},
    .short_doc = "cellar [file ...]",
};
