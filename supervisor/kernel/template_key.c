#include "supervisor/kernel/template_key.h"

#include <signal.h>
#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/path.h"
#include "supervisor/base/subprocess.h"
#include "supervisor/kernel/environment.h"

#define WARMING_INTERVAL_SECONDS 600
#define WARMING_SECONDS 300

const char *
template_key_package(const struct template_key *template_key)
{
	return template_key->language->package;
}

void
template_key_init(struct template_key *template_key, const struct kernel_settings *kernel,
                  const char *interpreter)
{
	const char *name = interpreter ?: kernel->interpreter ?: kernel->language->interpreter;

	*template_key = (struct template_key){.language = kernel->language};
	if (name[0] == '/' || !(template_key->interpreter = path_find_program(name)))
		template_key->interpreter = xstrdup(name);
	strlist_add_all(&template_key->preload, &kernel->preload);
}

void
template_key_copy(struct template_key *copy, const struct template_key *template_key)
{
	*copy = (struct template_key){template_key->language,
	                              .interpreter = xstrdup(template_key->interpreter)};
	strlist_add_all(&copy->preload, &template_key->preload);
	strlist_add_all(&copy->env, &template_key->env);
}

bool
template_key_equal(const struct template_key *a, const struct template_key *b)
{
	return a->language == b->language && strcmp(a->interpreter, b->interpreter) == 0 &&
	       strlist_equal(&a->preload, &b->preload) && strlist_equal(&a->env, &b->env);
}

void
template_key_free(struct template_key *template_key)
{
	replace_string(&template_key->interpreter, NULL);
	strlist_free(&template_key->preload);
	strlist_free(&template_key->env);
}

void
template_key_command(const struct template_key *template_key, struct strlist *argv)
{
	const struct language *language = template_key->language;

	strlist_add(argv, template_key->interpreter);
	for (const char *const *word = language->arguments; *word; word++)
		strlist_add(argv, *word);

	char *boot = path_in_prefix(language->boot);
	if (language->boot_flag &&
	    !strstr(basename(template_key->interpreter), language->interpreter)) {
		strlist_adopt(argv, xasprintf("%s%s", language->boot_flag, boot));
		strlist_add(argv, language->preload_flag);
	} else {
		strlist_add(argv, boot);
	}
	free(boot);
	strlist_add_all(argv, &template_key->preload);
}

bool
template_key_is_configured(const struct template_key *template_key)
{
	bool found = false;

	for (size_t i = 0; i < settings.kernel_count && !found; i++) {
		struct template_key configured;

		template_key_init(&configured, &settings.kernels[i], NULL);
		found = template_key_equal(&configured, template_key);
		template_key_free(&configured);
	}
	return found;
}

void
template_key_warm_caches(const struct template_key *template_key)
{
	static double not_before;
	static struct subprocess warmer;
	struct strlist env = {0};

	if (!template_key->language->warm_script || clock_now() < not_before || warmer.is_running)
		return;
	not_before = clock_now() + WARMING_INTERVAL_SECONDS;

	char *script = path_in_prefix(template_key->language->warm_script);
	environment_for_template(&template_key->env, &env);
	subprocess_init(&warmer, NULL);
	warmer.kills_group = true;
	if (!subprocess_spawn(&warmer,
	                      &(struct spawn){(char *[]){template_key->interpreter, script, NULL},
	                                      env.items, (int[]){-1, -1, -1}, 3, SIGKILL}))
		log_warning("cannot run %s: %m", script);
	subprocess_set_deadline(&warmer, WARMING_SECONDS);
	strlist_free(&env);
	free(script);
}
