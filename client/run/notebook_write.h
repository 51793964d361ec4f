/* Writes a plan's notebook with its new outputs. */
#pragma once

#include "client/run/plan.h"

/* What papermill records about a whole run. */
struct run_record {
	const char *input, *output;
	const struct json *parameters; /* or NULL */
	struct period time;
	bool failed;
};

/*
 * Appends the notebook, laid out as Jupyter saves it. Cells that did not run lose their old
 * outputs, unless `keep_unrun`. With a `record`, the notebook and each cell get the metadata that
 * papermill gives them. All else is as it was.
 */
void notebook_write(const struct plan *plan, bool keep_unrun, const struct run_record *record,
                    struct buf *out);

/* Replaces a file all at once. A path of - is standard output. Failures are reported here. */
bool notebook_save(const char *path, const struct buf *text);
