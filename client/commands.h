/*
 * The commands, each a row of the table in main.c. A command gets as many operands as its row
 * allows, reports its own failures, and returns the exit status.
 */
#pragma once

#include "client/options.h"

enum exit_status {
	STATUS_OK,
	STATUS_FAILED,
	STATUS_USAGE
};

int command_repl(const struct options *options, char *const *operands);
int command_exec(const struct options *options, char *const *operands);
int command_mcp(const struct options *options, char *const *operands);
int command_run(const struct options *options, char *const *operands);
int command_jupyter(const struct options *options, char *const *operands);

int command_ls(const struct options *options, char *const *operands);
int command_close(const struct options *options, char *const *operands);
int command_interrupt(const struct options *options, char *const *operands);
int command_restart(const struct options *options, char *const *operands);

int command_shell(const struct options *options, char *const *operands);
int command_spawn(const struct options *options, char *const *operands);
int command_signal(const struct options *options, char *const *operands);
int command_runs(const struct options *options, char *const *operands);
int command_attach(const struct options *options, char *const *operands);
int command_cancel(const struct options *options, char *const *operands);

int command_forward(const struct options *options, char *const *operands);

int command_snapshot(const struct options *options, char *const *operands);
int command_checkpoint(const struct options *options, char *const *operands);
int command_checkpoints(const struct options *options, char *const *operands);
int command_restore(const struct options *options, char *const *operands);
int command_drop(const struct options *options, char *const *operands);
int command_undo(const struct options *options, char *const *operands);
int command_fork(const struct options *options, char *const *operands);
int command_diff(const struct options *options, char *const *operands);
int command_merge(const struct options *options, char *const *operands);
int command_export(const struct options *options, char *const *operands);

int command_socket(const struct options *options, char *const *operands);
int command_explain(const struct options *options, char *const *operands);
int command_docs(const struct options *options, char *const *operands);
int command_put(const struct options *options, char *const *operands);
int command_get(const struct options *options, char *const *operands);
int command_approvals(const struct options *options, char *const *operands);
int command_approve(const struct options *options, char *const *operands);
int command_deny(const struct options *options, char *const *operands);

int command_status(const struct options *options, char *const *operands);
int command_reload(const struct options *options, char *const *operands);
int command_shutdown(const struct options *options, char *const *operands);
int command_audit(const struct options *options, char *const *operands);
int command_doctor(const struct options *options, char *const *operands);

/* Checks of usage that the table's other columns cannot express. */
bool check_undo(const struct options *options, char *const *operands, struct buf *why);
bool check_attach(const struct options *options, char *const *operands, struct buf *why);
bool check_audit(const struct options *options, char *const *operands, struct buf *why);
bool check_docs(const struct options *options, char *const *operands, struct buf *why);
bool check_exec(const struct options *options, char *const *operands, struct buf *why);
bool check_forward(const struct options *options, char *const *operands, struct buf *why);
bool check_jupyter(const struct options *options, char *const *operands, struct buf *why);
bool check_run(const struct options *options, char *const *operands, struct buf *why);
bool check_session_names(const struct options *options, char *const *operands, struct buf *why);
bool check_signal(const struct options *options, char *const *operands, struct buf *why);
bool check_spawn(const struct options *options, char *const *operands, struct buf *why);
bool check_put(const struct options *options, char *const *operands, struct buf *why);
bool check_approval_numbers(const struct options *options, char *const *operands, struct buf *why);
