#include "supervisor/plan/template_key.h"

#include <string.h>

#include "common/alloc.h"
#include "common/path.h"

void
template_key_init(struct template_key *key, const struct kernel_settings *kernel,
                  const char *interpreter)
{
	const char *name = interpreter ?: kernel->interpreter ?: kernel->language->interpreter;

	*key = (struct template_key){.language = kernel->language};
	if (name[0] == '/' || !(key->interpreter = path_find_program(name)))
		key->interpreter = xstrdup(name);
	strlist_add_all(&key->preload, &kernel->preload);
}

void
template_key_copy(struct template_key *copy, const struct template_key *key)
{
	*copy = (struct template_key){key->language, .interpreter = xstrdup(key->interpreter),
	                              .ipython = key->ipython};
	strlist_add_all(&copy->preload, &key->preload);
	strlist_add_all(&copy->env, &key->env);
}

bool
template_key_equal(const struct template_key *a, const struct template_key *b)
{
	return a->language == b->language && a->ipython == b->ipython &&
	       strcmp(a->interpreter, b->interpreter) == 0 &&
	       strlist_equal(&a->preload, &b->preload) && strlist_equal(&a->env, &b->env);
}

void
template_key_free(struct template_key *key)
{
	replace_string(&key->interpreter, NULL);
	strlist_free(&key->preload);
	strlist_free(&key->env);
}

void
template_key_command(const struct template_key *key, struct strlist *argv)
{
	const struct language *language = key->language;

	strlist_add(argv, key->interpreter);
	for (const char *const *word = language->arguments; *word; word++)
		strlist_add(argv, *word);

	char *boot = path_in_prefix(language->boot);
	if (language->boot_flag && !strstr(basename(key->interpreter), language->interpreter)) {
		strlist_adopt(argv, xasprintf("%s%s", language->boot_flag, boot));
		strlist_add(argv, language->preload_flag);
	} else {
		strlist_add(argv, boot);
	}
	free(boot);
	if (key->ipython)
		strlist_add(argv,
		            key->ipython == IPYTHON_REQUIRED ? "--ipython" : "--ipython=auto");
	strlist_add_all(argv, &key->preload);
}

bool
template_key_is_configured(const struct template_key *key)
{
	bool found = false;

	for (size_t i = 0; i < settings.kernel_count && !found; i++) {
		struct template_key configured;

		template_key_init(&configured, &settings.kernels[i], NULL);
		found = template_key_equal(&configured, key);
		template_key_free(&configured);
	}
	return found;
}
