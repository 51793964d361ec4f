/* The settings that choose an interpreter, and what it loads as a template. */
#pragma once

#include "supervisor/config/settings.h"

enum ipython_use {
	IPYTHON_OFF,
	IPYTHON_IF_INSTALLED,
	IPYTHON_REQUIRED
};

struct template_key {
	const struct language *language;
	char *interpreter; /* an absolute path, or a name that is not on PATH */
	struct strlist preload;
	struct strlist env; /* sorted: see environment_divide() */
	enum ipython_use ipython;
};

/* `interpreter`, unless it is NULL, takes the place of the kernel's own. `env` starts empty. */
void template_key_init(struct template_key *key, const struct kernel_settings *kernel,
                       const char *interpreter);
void template_key_copy(struct template_key *copy, const struct template_key *key);
bool template_key_equal(const struct template_key *a, const struct template_key *b);
void template_key_free(struct template_key *key);

/* Whether the key is that of some kernel in the settings, unchanged. */
bool template_key_is_configured(const struct template_key *key);

/* Appends the command line that starts the template. */
void template_key_command(const struct template_key *key, struct strlist *argv);
