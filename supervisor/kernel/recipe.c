#include "supervisor/kernel/recipe.h"

#include <signal.h>
#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/path.h"
#include "common/spawn.h"
#include "supervisor/kernel/environment.h"

#define WARMING_INTERVAL_SECONDS 600

static const struct {
	const char *interpreter, *package; /* the usual one, and Debian's package of it */
	const char *arguments[6];          /* then come `boot`, and the preloads */
	const char *boot;
} languages[] = {
    [LANGUAGE_PYTHON] = {"python3", "python3", {NULL}, "lib/cellar/python/boot.py"},
    [LANGUAGE_BASH] = {"bash", "bash", {"--noprofile", "--norc"}, "lib/cellar/shell/boot.sh"},
    [LANGUAGE_R] = {"Rscript",
                    "r-base-core",
                    {"--no-init-file", "--no-environ", "--no-restore", "--no-echo"},
                    "lib/cellar/r/boot.R"},
};

const char *
recipe_package(const struct recipe *recipe)
{
	return languages[recipe->language].package;
}

void
recipe_init(struct recipe *recipe, const struct kernel_settings *kernel, const char *interpreter)
{
	const char *name = interpreter ?: kernel->interpreter ?: languages[kernel->language].interpreter;

	*recipe = (struct recipe){.language = kernel->language};
	if (name[0] == '/' || !(recipe->interpreter = path_find_program(name)))
		recipe->interpreter = xstrdup(name);
	strlist_add_all(&recipe->preload, &kernel->preload);
}

void
recipe_copy(struct recipe *copy, const struct recipe *recipe)
{
	*copy = (struct recipe){recipe->language, .interpreter = xstrdup(recipe->interpreter)};
	strlist_add_all(&copy->preload, &recipe->preload);
	strlist_add_all(&copy->env, &recipe->env);
}

bool
recipe_equal(const struct recipe *a, const struct recipe *b)
{
	return a->language == b->language && strcmp(a->interpreter, b->interpreter) == 0 &&
	       strlist_equal(&a->preload, &b->preload) && strlist_equal(&a->env, &b->env);
}

void
recipe_free(struct recipe *recipe)
{
	replace_string(&recipe->interpreter, NULL);
	strlist_free(&recipe->preload);
	strlist_free(&recipe->env);
}

void
recipe_command(const struct recipe *recipe, struct strlist *argv)
{
	strlist_add(argv, recipe->interpreter);
	for (const char *const *word = languages[recipe->language].arguments; *word; word++)
		strlist_add(argv, *word);

	char *boot = path_in_prefix(languages[recipe->language].boot);
	/* R itself has to be told what Rscript would tell it. */
	if (recipe->language == LANGUAGE_R && !strstr(basename(recipe->interpreter), "Rscript")) {
		strlist_adopt(argv, xasprintf("--file=%s", boot));
		strlist_add(argv, "--args");
	} else {
		strlist_add(argv, boot);
	}
	free(boot);
	strlist_add_all(argv, &recipe->preload);
}

bool
recipe_is_configured(const struct recipe *recipe)
{
	bool found = false;

	for (size_t i = 0; i < settings.kernel_count && !found; i++) {
		struct recipe configured;

		recipe_init(&configured, &settings.kernels[i], NULL);
		found = recipe_equal(&configured, recipe);
		recipe_free(&configured);
	}
	return found;
}

void
recipe_warm_caches(const struct recipe *recipe)
{
	static double not_before;
	struct strlist env = {0};

	if (recipe->language != LANGUAGE_PYTHON || clock_now() < not_before)
		return;
	not_before = clock_now() + WARMING_INTERVAL_SECONDS;

	char *script = path_in_prefix("lib/cellar/python/warm.py");
	environment_for_template(&recipe->env, &env);
	if (spawn(&(struct spawn){(char *[]){recipe->interpreter, script, NULL}, env.items,
	                          (int[]){-1, -1, -1}, 3, SIGKILL}) < 0)
		log_warning("cannot run %s: %m", script);
	strlist_free(&env);
	free(script);
}
