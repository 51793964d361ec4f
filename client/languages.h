/*
 * The languages that this client knows: those that a supervisor has described in `hello`, or else
 * the built-in table. The table serves before there is a connection, and for an older supervisor,
 * whose `hello` describes none.
 * Pointers stay valid until the process ends.
 */
#pragma once

#include "protocol/languages.h"

/* Jupyter knows the kernel NAME as cellar-NAME. */
#define KERNELSPEC_PREFIX "cellar-"

/* Takes over a response to `hello`. Only the first that describes languages is kept. */
void languages_learn(struct json *hello);

/* For iteration: NULL past the last language. */
const struct language *language_at(size_t index);

/* These give NULL if no language matches, or for a NULL argument. */
const struct language *language_named(const char *name);
const struct language *language_of_notebook(const char *name);
const struct language *language_of_script(const char *path);

/* Whether the supervisor has listed its kernels, and none has this name. */
bool languages_lack_kernel(const char *name);

/* Cellar's name for a Jupyter kernel such as python3; or else `name`, which may be NULL. */
const char *languages_kernel_for(const char *name);

/* What goes before item `index` in a sentence that lists the languages: "", ", " or " or ". */
const char *language_separator(size_t index);
