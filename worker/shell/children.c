#include "worker/shell/children.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/wait.h>

#include "common/alloc.h"
#include "common/exit_status.h"
#include "common/log.h"
#include "worker/interpose.h"
#include "worker/jobs.h"
#include "worker/shell/bash.h"
#include "worker/shell/escapes.h"
#include "worker/shell/input.h"
#include "worker/shell/reserve.h"
#include "worker/shell/sigint.h"

static sigset_t usual_mask;

static pid_t
on_fork(void)
{
	pid_t child = fork();

	if (child == 0) {
		escapes_release();
		input_enter_subshell();
		reserve_release();
		sigint_release();
	}
	return child;
}

static void
set_mask(const sigset_t *mask, sigset_t *old)
{
	if (sigprocmask(SIG_SETMASK, mask, old) < 0)
		fatal("cannot change the signal mask: %m");
}

pid_t
children_fork_untracked(void)
{
	sigset_t all;

	sigfillset(&all);
	set_mask(&all, &usual_mask);
	pid_t child = on_fork();

	if (child <= 0)
		set_mask(&usual_mask, NULL);
	return child;
}

int
children_wait_untracked(pid_t child)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		fatal("cannot wait for a process: %m");
	set_mask(&usual_mask, NULL);
	return exit_status_code(status);
}

/* `exec` has disarmed the traps, but from bash 5.2 on it keeps their text. */
static void
rearm_traps(void)
{
	set_sigchld_handler();
	set_signal_handler(SIGQUIT, SIG_IGN);
	for (int trap = 0; trap < TRAP_COUNT; trap++) {
		char *text = trap_list[trap];

		if (text && text != (char *)SIG_IGN && text != (char *)initialize_traps) {
			text = xstrdup(text);
			set_signal(trap, text);
			free(text);
		}
	}
}

/* A worker gets here only by `exec`. The command runs in a child, and then the cell exits. */
static int
on_execve(const char *path, char *const argv[], char *const envp[])
{
	if (!jobs_is_worker())
		return execve(path, argv, envp);

	pid_t child = children_fork_untracked();
	if (child == 0) {
		/* If this fails, the child must not go on with the cell. */
		no_exit_on_failed_exec = 0;
		return execve(path, argv, envp);
	}
	int status = child < 0 ? EX_NOEXEC : children_wait_untracked(child);

	if (child < 0)
		sys_error("fork");
	rearm_traps();
	/* `exec` has lowered SHLVL, unless it was given -c. */
	if (envp == export_env)
		adjust_shell_level(1);
	/* The command's redirections have been made permanent. */
	reserve_restore_standard();
	set_exit_status(status);
	escapes_end_step();
}

void
children_install(void)
{
	interpose_program("fork", NULL, on_fork);
	interpose_program("execve", NULL, on_execve);
}
