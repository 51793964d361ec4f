#include "worker/shell/escapes.h"

#include <stdbool.h>
#include <string.h>

#include "worker/interpose.h"
#include "worker/shell/bash.h"
#include "worker/shell/reserve.h"

static bool catching;
static procenv_t own_top_level; /* eval, source and traps replace `top_level` */

static bool in_readline;
static void (*prepare_terminal)(int), (*restore_terminal)(void);

/*
 * Unwinds before the jump, because some of the state to undo lives in the frames that the jump
 * leaves.
 */
static noreturn void
unwind_and_land(int code)
{
	undo_partial_redirects();
	top_level_cleanup();
	memcpy(top_level, own_top_level, sizeof(own_top_level));
	siglongjmp(top_level, code);
}

void
escapes_end_step(void)
{
	unwind_and_land(EXITPROG);
}

static noreturn void
on_jump(procenv_t target, int code)
{
	/* An eval or a sourced file recovers from a DISCARD by itself. */
	if (catching && target == top_level &&
	    (code != DISCARD ||
	     memcmp((char *)top_level, (char *)own_top_level, sizeof(own_top_level)) == 0))
		unwind_and_land(code);
	siglongjmp(target, code);
}

static void
on_prepare_terminal(int meta_flag)
{
	in_readline = true;
	prepare_terminal(meta_flag);
}

static bool
is_in_exec(void)
{
	return this_shell_builtin == exec_builtin && !expanding_redir && this_command_name &&
	       strcmp(this_command_name, "exec") == 0;
}

/*
 * Under `set -e`, a message such as "unbound variable" calls exit_shell() with no jump. The first
 * step of exit_shell(), before it runs the EXIT trap or drops a coprocess, is to have readline
 * restore the terminal. So readline is made to seem active, and this function is installed as
 * readline's hook.
 */
static void
on_restore_terminal(void)
{
	if (in_readline) {
		in_readline = false;
		restore_terminal();
		rl_readline_state |= RL_STATE_TERMPREPPED;
	} else if (catching) {
		if (is_in_exec()) {
			/* `exec` has found no command, but has made its redirections permanent. */
			set_exit_status(EX_NOTFOUND);
			reserve_restore_standard();
		}
		escapes_end_step();
	}
}

void
escapes_install(void)
{
	interpose_program("siglongjmp", "__longjmp_chk", on_jump);
	prepare_terminal = rl_prep_term_function;
	restore_terminal = rl_deprep_term_function;
	rl_prep_term_function = on_prepare_terminal;
	rl_deprep_term_function = on_restore_terminal;
	rl_readline_state |= RL_STATE_TERMPREPPED;
	bash_readline_initialized = 1;
}

void
escapes_release(void)
{
	catching = false;
}

/* Resets the state that bash does not unwind. */
static void
reset_state(void)
{
	for (int trap = 0; trap < TRAP_COUNT; trap++)
		run_trap_cleanup(trap);
	running_trap = executing_builtin = executing_command_builtin = 0;
	expanding_redir = assigning_in_environment = evalnest = sourcenest = 0;
	subst_assign_varlist = NULL;
	this_command_name = NULL;
	/* This clears a private flag that stops $* from being split. */
	dispose_words(expand_string_assignment("-", 0));
	dispose_used_env_vars();
	dispose_exec_redirects();
	make_funcname_visible(0);
	/* The next command would wait for a half-started pipeline, and take its status. */
	cleanup_the_pipeline();
	stop_making_children();
	unfreeze_jobs_list();
	wait_sigint_cleanup();
	restore_sigmask();
}

enum escape
escapes_catch(void (*step)(void *), void *data)
{
	int code = sigsetjmp(top_level, 0);

	if (code == NOT_JUMPED) {
		memcpy(own_top_level, top_level, sizeof(own_top_level));
		catching = true;
		step(data);
	} else if (code == DISCARD && last_command_exit_value == 0) {
		set_exit_status(EXECUTION_FAILURE);
	}
	if (!catching)
		exit_shell(last_command_exit_value);
	if (code != NOT_JUMPED) {
		interrupt_state = 0;
		reset_state();
	}
	catching = false;
	return code == NOT_JUMPED ? ESCAPE_NONE : code == DISCARD ? ESCAPE_COMMAND : ESCAPE_SHELL;
}
