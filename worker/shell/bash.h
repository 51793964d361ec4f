/*
 * Bash's internals. One build is loaded into any bash from 5.1 on, so use only what they all
 * export, and only structures whose layout they share. Bash has no hooks for its jumps, signal
 * handlers or descriptors, so the kernel intercepts its calls of the C library: see interpose.h.
 */
#pragma once

/*
 * Without this, the headers of a bash that has its own malloc turn free() into a call that other
 * builds lack.
 */
#define DISABLE_MALLOC_WRAPPERS

#include <config.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* These headers depend on their order. */
/* clang-format off */
#define strlist_sort bash_strlist_sort /* common/strlist.h has the name too */
#include <shell.h>
#undef strlist_sort
#include <builtins/../builtins.h> /* clang has a builtins.h of its own */
#include <builtins/builtext.h>
#include <builtins/common.h>
/* clang-format on */

/* From bash's jobs.h, whose struct job clashes with the worker's. */

#define NO_PID ((pid_t)-1)

extern pid_t shell_pgrp;
extern volatile pid_t last_asynchronous_pid;
void cleanup_the_pipeline(void);
void delete_all_jobs(int running_only);
void procsub_clear(void);
void set_sigchld_handler(void);
void stop_making_children(void);
void unfreeze_jobs_list(void);
void wait_sigint_cleanup(void);

/* From bash's execute_cmd.h, which 5.1 does not install. */

extern volatile int last_command_exit_value;
extern int executing_builtin, executing_command_builtin, line_number_for_err_trap, stdin_redir;
extern int evalnest, evalnest_max, funcnest_max, sourcenest, sourcenest_max;
extern char *this_command_name;
int execute_command(COMMAND *command);
void coproc_flush(void);
void dispose_exec_redirects(void);
void undo_partial_redirects(void);

/* From headers that bash does not install. */

#define EXIT_TRAP 0
#define TRAP_COUNT (NSIG + 3) /* EXIT, the signals, DEBUG, ERR and RETURN */

extern char *trap_list[];
extern int running_trap, wait_signal_received;
void set_signal(int number, char *command);
void restore_default_signal(int number);
void initialize_traps(void); /* its address marks a trap that is not to be run */
void reset_signal_handlers(void);
int first_pending_trap(void);
void run_pending_traps(void);
void run_interrupt_trap(int will_throw);
void run_trap_cleanup(int number);
int run_exit_trap(void);

#define INPUT_FROM_STREAM 2

union input_location {
	FILE *file;
	char *string;
};

void init_yy_io(int (*get)(void), int (*unget)(int), int type, const char *name,
                union input_location location);
void with_input_from_string(char *text, const char *name);

extern int line_number, extended_glob, exit_immediately_on_error, read_but_dont_execute;
extern STRING_INT_ALIST word_token_alist[];
extern int no_exit_on_failed_exec;
extern WORD_LIST *subst_assign_varlist;
int same_file(const char *, const char *, struct stat *, struct stat *);
void phash_flush(void);

#define RL_STATE_TERMPREPPED 0x4

extern int bash_readline_initialized;
extern unsigned long rl_readline_state;
extern void (*rl_prep_term_function)(int), (*rl_deprep_term_function)(void);
