#include "client/environment.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "client/console.h"
#include "client/secrets.h"
#include "common/alloc.h"
#include "common/utf8.h"
#include "protocol/json_write.h"
#include "protocol/variables.h"

/* These describe the caller's shell. PATH is inherited, behind the session's Python. */
static const char *const of_the_shell[] = {"_", "PWD", "OLDPWD", "SHLVL", "PATH", NULL};
static const char *const of_the_sandbox[] = {"HOME", "TMPDIR", "USER", "LOGNAME", NULL};
static const char *const of_the_python[] = {"VIRTUAL_ENV", "CONDA_PREFIX", NULL};

/* For free(3); NULL for a malformed entry. */
static char *
name_of(const char *entry)
{
	const char *equals = strchr(entry, '=');

	return equals && equals > entry ? xstrndup(entry, equals - entry) : NULL;
}

void
environment_inherited(struct strlist *variables)
{
	for (char **entry = environ; *entry; entry++) {
		char *name = name_of(*entry);

		if (name && variable_use(name) != VARIABLE_WITHHELD && utf8_is_valid(*entry))
			strlist_set_variable(variables, name, *entry + strlen(name) + 1);
		free(name);
	}
}

/* Packages set such variables as CC, CFLAGS and GDAL_DATA, which name the environment's folders. */
void
environment_of_conda(const char *prefix, struct strlist *variables)
{
	char *inside = xasprintf("%s/", prefix);

	for (char **entry = environ; *entry; entry++) {
		char *name = name_of(*entry);

		if (name && (strstr(*entry, inside) || strcmp(name, "CONDA_DEFAULT_ENV") == 0) &&
		    utf8_is_valid(*entry) && !equals_any(name, of_the_shell) &&
		    !equals_any(name, of_the_sandbox) && !equals_any(name, of_the_python) &&
		    !strlist_find_variable(variables, name))
			strlist_add(variables, *entry);
		free(name);
	}
	free(inside);
}

static bool
must_be_named(const struct options *options, const char *name)
{
	return equals_any(name, of_the_shell) ||
	       (!options->flags[FLAG_TRUSTED] && equals_any(name, of_the_sandbox)) ||
	       (options->flags[FLAG_PYTHON] && equals_any(name, of_the_python));
}

/* Whether the variable would show cells a secret's value, as a second name for a token does. */
static bool
reveals_secret(const struct options *options, const char *name, const char *value)
{
	const struct strlist *flags = &options->repeated[FLAG_SECRET];
	char *secret = secrets_find_in(flags, value);
	bool reveals = secret;

	if (secret && !secrets_has_name(flags, name))
		notify("%s holds the value of --secret %s, so cells do not get it", name, secret);
	free(secret);
	return reveals;
}

/* Returns whether any variable matched. */
static bool
add_matching(const struct options *options, const char *glob, struct strlist *variables)
{
	bool found = false;

	for (char **entry = environ; *entry; entry++) {
		char *name = name_of(*entry);

		if (name && fnmatch(glob, name, 0) == 0 && !must_be_named(options, name)) {
			const char *value = *entry + strlen(name) + 1;

			found = true;
			if (!utf8_is_valid(*entry))
				notify("%s is not UTF-8, so cells do not get it", name);
			else if (!reveals_secret(options, name, value))
				strlist_set_variable(variables, name, value);
		}
		free(name);
	}
	return found;
}

static bool
add_named(const struct options *options, const char *word, struct strlist *variables)
{
	char *name = xstrndup(word, strcspn(word, "="));
	const char *value = strchr(word, '=') ? word + strlen(name) + 1 : getenv(name);
	bool ok = (utf8_is_valid(name) && utf8_is_valid(value ?: "")) ||
	          complain("--env %s: it is not UTF-8, which the protocol needs", name);

	if (ok && !value)
		notify("--env %s: that variable is not set, so cells do not get it", name);
	else if (ok && !reveals_secret(options, name, value))
		strlist_set_variable(variables, name, value);
	free(name);
	return ok;
}

bool
environment_chosen(const struct options *options, struct strlist *variables)
{
	const struct strlist *words = &options->repeated[FLAG_ENV];

	if (options->flags[FLAG_TRUSTED])
		add_matching(options, "*", variables);
	for (size_t i = 0; i < words->count; i++) {
		const char *word = words->items[i];

		if (!options_is_glob(word) && !add_named(options, word, variables))
			return false;
		if (options_is_glob(word) && !add_matching(options, word, variables))
			notify("--env %s: no variable matches, so cells get none", word);
	}
	return true;
}

void
environment_put(struct buf *out, const char *key, const struct strlist *variables)
{
	json_open(out, key, '{');
	for (size_t i = 0; i < variables->count; i++) {
		const char *entry = variables->items[i];
		char *name = xstrndup(entry, strcspn(entry, "="));

		json_put_string(out, name, entry + strlen(name) + 1);
		free(name);
	}
	json_close(out, '}');
}
