/* All that tells one template from another. Sessions with equal recipes share a template. */
#pragma once

#include "supervisor/config/settings.h"

struct recipe {
	enum language language;
	char *interpreter; /* an absolute path, or a name that is not on PATH */
	struct strlist preload;
	struct strlist env; /* sorted: see environment_divide() */
};

/* `interpreter`, unless it is NULL, takes the place of the kernel's own. `env` starts empty. */
void recipe_init(struct recipe *recipe, const struct kernel_settings *kernel,
                 const char *interpreter);
void recipe_copy(struct recipe *copy, const struct recipe *recipe);
bool recipe_equal(const struct recipe *a, const struct recipe *b);
void recipe_free(struct recipe *recipe);

/* Whether it is that of some kernel in the settings, unchanged. */
bool recipe_is_configured(const struct recipe *recipe);

/* Has its interpreter build the caches that sessions borrow, at most once in ten minutes. */
void recipe_warm_caches(const struct recipe *recipe);

/* What to install, if its interpreter is missing. */
const char *recipe_package(const struct recipe *recipe);

/* Appends the command line that starts its template. */
void recipe_command(const struct recipe *recipe, struct strlist *argv);
