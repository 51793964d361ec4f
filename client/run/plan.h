/* The cells that `cellar run` finds in a file. Failures are reported here. */
#pragma once

#include "client/run/outputs.h"
#include "client/run/widgets.h"
#include "protocol/languages.h"

/* The first version of nbformat 4 in which cells have ids. */
#define MINOR_WITH_IDS 5

/* In a cell that was read from a text file, this member is its first line. It is never saved. */
#define CELL_LINE "cellar_line"

#define MICROSECONDS 1000000

/* In microseconds since 1970. Each is 0 until it has come. */
struct period {
	int64_t start, end;
};

struct step {
	struct buf code;
	size_t number; /* among all the file's cells, from 1 */
	size_t line;   /* where it starts in a text file; otherwise 0 */
	bool may_raise;

	const struct json *cell; /* in a notebook */
	int64_t execution_count; /* 0 until it has run */
	struct outputs outputs;
	struct period time;
	bool failed; /* and so stopped the run */
};

struct plan {
	const char *kernel; /* the built-in kernel for the language, or NULL */
	const char *language;
	const char *last_kernel; /* the Cellar kernel that Jupyter last used, or NULL */
	struct step *steps;
	size_t count;
	struct display_index displays;
	struct widgets widgets;
	struct json *notebook; /* NULL for a script that is not read as a notebook */
};

/* The step is valid until the next is added. */
struct step *plan_add(struct plan *plan, size_t number);
void plan_free(struct plan *plan);

bool plan_has_undo(const struct plan *plan);

/* Cuts a script at its `# %%` lines. Each cell is padded, so that line numbers are the file's. */
void plan_from_script(struct plan *plan, const char *text, size_t len,
                      const struct language *language);

bool notebook_is_code(const struct json *cell);
bool notebook_has_tag(const struct json *cell, const char *wanted);

/* Reads nbformat 4, or 3, which it upgrades. */
bool plan_from_notebook(struct plan *plan, const char *name, const char *text, size_t len);

/* Sets a notebook's kernel from its metadata again, after more languages have been learned. */
void plan_choose_kernel(struct plan *plan);
