/* Which of this process's variables go to a session. Lists hold NAME=VALUE, in UTF-8. */
#pragma once

#include "client/options.h"

/* Adds those that kernels take without being told to: see protocol/variables.h. */
void environment_inherited(struct strlist *variables);

/*
 * Adds those that --trusted and --env ask for. A name or a glob that finds nothing gets a notice.
 * The value of a --secret is left out, under any name. Failures are reported here.
 */
bool environment_chosen(const struct options *options, struct strlist *variables);

/* Adds those that activating a conda environment has set, as far as their values show that. */
void environment_of_conda(const char *prefix, struct strlist *variables);

/* Adds them to a request, as an object. */
void environment_put(struct buf *out, const char *key, const struct strlist *variables);
