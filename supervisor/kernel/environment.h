/*
 * The variables that kernels get: a fixed few of the supervisor's, `pass_env`, and a session's
 * `env`.
 */
#pragma once

#include "common/strlist.h"
#include "protocol/json.h"
#include "protocol/launch.h"

/* Splits a request's `env` into the NAME=VALUE entries that act only at a program's start, and the
 * rest. */
void environment_divide(const struct json *env, struct strlist *at_start, struct strlist *others);

/* Whether any of the start-up variables could make a template load other code. */
bool environment_loads_code(const struct strlist *at_start);

/* Adds an entry whose value is the words with spaces between them, unless there are none. */
void environment_add_list(const char *name, const struct strlist *words, struct strlist *entries);

/* Appends a template's whole environment. */
void environment_for_template(const struct strlist *at_start, struct strlist *out);

/* Appends the changes that a worker must make, if any, as the text of a JOB_ENVIRONMENT. */
void environment_for_worker(const struct launch *launch, const struct strlist *others,
                            struct buf *out);
