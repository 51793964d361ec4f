/*
 * The state of one check of a cell. The lexer, the parser and the rules call one another as the
 * code nests: each such step goes through scan_enter(), and all work beyond one reading of the
 * cell through scan_spend(). A cell that exceeds either limit is refused.
 */
#pragma once

#include "common/buf.h"
#include "supervisor/guard/place.h"

#define SCAN_MAX_DEPTH 100

/* What the commands so far have done to the shell that runs them. */
struct shell_state {
	struct place folder;
	bool home_is_changed;
};

struct scan {
	struct buf *reason;
	bool refused;
	const char *code;    /* the cell */
	const char *command; /* where in it the current command starts */
	unsigned depth;
	size_t budget; /* in bytes */
	struct shell_state shell;
};

/* Only the first refusal counts. */
void scan_refuse(struct scan *scan, const char *format, ...) PRINTF_LIKE(2);
void scan_refuse_as_intricate(struct scan *scan);

/* These fail once the cell is refused. scan_leave() follows a scan_enter() that succeeded. */
bool scan_spend(struct scan *scan, size_t bytes);
bool scan_enter(struct scan *scan);
void scan_leave(struct scan *scan);

/* Where a word leads from the shell's current folder. */
struct place scan_resolve(const struct scan *scan, const char *path);
