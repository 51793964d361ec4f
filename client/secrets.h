/*
 * The flags --secret NAME@HOST. A value is read from this process's variable NAME, and goes nowhere
 * but into `open`. No message repeats a flag that is malformed, since it may hold the value.
 */
#pragma once

#include "client/options.h"

/* Checks the flags' form. */
bool secrets_check_usage(const struct options *options, struct buf *why);

/* Checks that each variable has a value. Failures are reported here. */
bool secrets_check_values(const struct strlist *flags);

/* `name` may be NAME=VALUE too. */
bool secrets_has_name(const struct strlist *flags, const char *name);

/* The NAME of a secret whose value is in `text`, for free(3); or NULL. */
char *secrets_find_in(const struct strlist *flags, const char *text);

/* Adds `secrets` to an `open`, if there are any. */
void secrets_put(struct buf *request, const struct strlist *flags);
