/* What the command line of `cellar run` asks for. Failures are reported here. */
#pragma once

#include "client/run/parameters.h"
#include "client/run/plan.h"

struct job {
	struct options options; /* borrowed, with papermill's flags turned into Cellar's */
	const char *input;
	char *absolute_input;
	char *output; /* or NULL */
	char *cwd;    /* absolute; or NULL */
	char *const *arguments;
	bool is_script; /* even if it is read as a notebook */
	struct parameters parameters;
	struct plan plan;
};

/* Reads the files that the command line names, after check_run(). Free the job either way. */
bool job_read(struct job *job, const struct options *options, char *const *operands);
void job_free(struct job *job);
