/* The cells that `cellar run` finds in a file. Failures are reported here. */
#pragma once

#include "client/run/outputs.h"
#include "protocol/languages.h"

struct step {
	struct buf code;
	size_t number; /* among all the file's cells, from 1 */
	size_t line;   /* where a script's cell starts; 0 in a notebook */
	bool may_raise;

	const struct json *cell; /* in a notebook */
	int64_t execution_count; /* 0 until it has run */
	struct outputs outputs;
};

struct plan {
	const char *kernel; /* the built-in kernel for the language, or NULL */
	const char *language;
	const char *last_kernel; /* the Cellar kernel that Jupyter last used, or NULL */
	struct step *steps;
	size_t count;
	struct display_index displays;
	struct json *notebook; /* NULL for a script */
};

/* The step is valid until the next is added. */
struct step *plan_add(struct plan *plan, size_t number);
void plan_free(struct plan *plan);

bool plan_has_undo(const struct plan *plan);

/* Cuts a script at its `# %%` lines. Each cell is padded, so that line numbers are the file's. */
void plan_from_script(struct plan *plan, const char *text, size_t len,
                      const struct language *language);

bool notebook_has_tag(const struct json *cell, const char *wanted);

/* Reads nbformat 4. */
bool plan_from_notebook(struct plan *plan, const char *name, const char *text, size_t len);

/* Sets a notebook's kernel from its metadata again, after more languages have been learned. */
void plan_choose_kernel(struct plan *plan);

/*
 * Appends the notebook with its new outputs, laid out as Jupyter saves it, and otherwise as it was.
 * Cells that did not run lose their old outputs, unless `keep_unrun`.
 */
void plan_to_notebook(const struct plan *plan, bool keep_unrun, struct buf *out);

/* Replaces a file all at once. A path of - is standard output. */
bool notebook_save(const char *path, const struct buf *text);
