#include "supervisor/config/backends.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

#include "common/alloc.h"
#include "common/macros.h"
#include "common/spelling.h"

bool
backend_read_type(struct backend_settings *backend, const struct ini_entry *entry, struct buf *why)
{
	unsigned index = 0;

	if (strcmp(entry->key, "type") != 0)
		return true;
	if (!ini_choice(entry, backend_types, &index, why))
		return false;
	replace_string(&backend->type, xstrdup(backend_types[index]));
	return true;
}

const char *const backend_types[] = {"local",      "ssh",     "docker", "singularity", "slurm",
                                     "kubernetes", "daytona", "modal",  "command",     NULL};

static const char *const modal_modes[] = {"direct", "managed", "auto", NULL};

/* clang-format off */
const struct backend_key backend_keys[] = {
	{"ssh", "host", BACKEND_TEXT, .required = true},
	{"ssh", "ssh_config", .kind = BACKEND_PATH},

	{"docker", "image", BACKEND_TEXT, .required = true},
	{"docker", "command", .kind = BACKEND_PROGRAM},
	{"docker", "arguments", .kind = BACKEND_LIST},

	{"singularity", "image", BACKEND_TEXT, .required = true},
	{"singularity", "command", .kind = BACKEND_PROGRAM},
	{"singularity", "arguments", .kind = BACKEND_LIST},

	{"slurm", "arguments", .kind = BACKEND_LIST},

	{"kubernetes", "image", BACKEND_TEXT, .required = true},
	{"kubernetes", "command", .kind = BACKEND_PROGRAM},
	{"kubernetes", "kubeconfig", .kind = BACKEND_PATH},
	{"kubernetes", "context", .kind = BACKEND_TEXT},
	{"kubernetes", "namespace", .kind = BACKEND_TEXT},
	{"kubernetes", "resources", .kind = BACKEND_LIST},

	{"daytona", "image", .kind = BACKEND_TEXT},

	{"modal", "image", .kind = BACKEND_TEXT},
	{"modal", "mode", BACKEND_TEXT, .choices = modal_modes},
	{"modal", "node", .kind = BACKEND_PROGRAM},
	{"modal", "sdk", .kind = BACKEND_PATH},
	{"modal", "gateway", .kind = BACKEND_TEXT},

	{"command", "command", BACKEND_PROGRAM, .required = true},
	{"command", "*", .kind = BACKEND_TEXT},
};
/* clang-format on */

const size_t backend_key_count = COUNT_OF(backend_keys);

static char *
variable_for(const char *key)
{
	char *name = xasprintf("CELLAR_BACKEND_%s", key);

	for (char *c = name; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
	return name;
}

static bool
is_set(const struct backend_settings *backend, const char *key)
{
	char *name = variable_for(key);
	bool found = strlist_find_variable(&backend->variables, name);

	free(name);
	return found;
}

static void
set_variable(struct backend_settings *backend, const char *key, const char *value)
{
	char *name = variable_for(key);

	strlist_set_variable(&backend->variables, name, value);
	free(name);
}

static bool
read_value(const struct backend_key *key, const struct ini_entry *entry, char **value,
           struct buf *why)
{
	struct strlist list = {0};
	struct buf lines = {0};
	unsigned index = 0;

	if (key->choices) {
		if (!ini_choice(entry, key->choices, &index, why))
			return false;
		*value = xstrdup(key->choices[index]);
		return true;
	}
	if (key->kind == BACKEND_TEXT)
		return ini_text(entry, value, why);
	if (key->kind == BACKEND_PATH)
		return ini_path(entry, value, why);
	if (key->kind == BACKEND_PROGRAM)
		return ini_program(entry, value, why);
	if (!ini_list(entry, &list, why))
		return false;
	strlist_join(&list, "\n", &lines);
	*value = buf_take(&lines);
	strlist_free(&list);
	return true;
}

static bool
read_sync(struct backend_settings *backend, const struct ini_entry *entry, struct buf *why)
{
	if (strcmp(backend->type, LOCAL_BACKEND) == 0)
		return fail(
		    why, "sync does not apply to a local backend; use read_only under [sandbox]");
	return ini_paths(entry, &backend->sync, why);
}

bool
backend_read_key(struct backend_settings *backend, const struct ini_entry *entry, struct buf *why)
{
	struct spelling spelling = {.word = entry->key};
	const struct backend_key *key = backend_keys, *end = backend_keys + backend_key_count;
	char *value = NULL;

	if (strcmp(entry->key, "sync") == 0)
		return read_sync(backend, entry, why);
	if (strcmp(entry->key, "type") == 0) {
		set_variable(backend, entry->key, backend->type);
		return true;
	}
	spelling_offer(&spelling, "sync");
	for (; key < end; key++) {
		if (strcmp(key->type, backend->type) != 0)
			continue;
		if (strcmp(key->name, entry->key) == 0 || strcmp(key->name, "*") == 0)
			break;
		spelling_offer(&spelling, key->name);
	}
	if (key == end) {
		fail(why, "unknown key \"%.200s\" for a backend of type %s", entry->key,
		     backend->type);
		spelling_suggest(&spelling, why);
		return false;
	}
	if (!read_value(key, entry, &value, why))
		return false;
	set_variable(backend, entry->key, value);
	if (strcmp(backend->type, "command") == 0 && strcmp(entry->key, "command") == 0)
		replace_string(&backend->command, xstrdup(value));
	free(value);
	return true;
}

bool
backend_check(const struct backend_settings *backend, struct buf *why)
{
	for (const struct backend_key *key = backend_keys; key < backend_keys + backend_key_count;
	     key++)
		if (key->required && strcmp(key->type, backend->type) == 0 &&
		    !is_set(backend, key->name))
			return fail(why, "a backend of type %s needs %s", backend->type, key->name);
	return true;
}

void
backend_digest(const struct backend_settings *backend, char hex[BACKEND_DIGEST_SIZE])
{
	unsigned char hash[crypto_hash_sha256_BYTES];
	struct strlist sorted = {0};
	struct buf packed = {0};

	strlist_add_all(&sorted, &backend->variables);
	strlist_sort(&sorted);
	strlist_pack(&sorted, &packed);
	crypto_hash_sha256(hash, (const unsigned char *)packed.data, packed.len);
	sodium_bin2hex(hex, BACKEND_DIGEST_SIZE, hash, sizeof(hash));
	buf_free(&packed);
	strlist_free(&sorted);
}

void
backend_free(struct backend_settings *backend)
{
	free(backend->name);
	free(backend->type);
	free(backend->command);
	strlist_free(&backend->sync);
	strlist_free(&backend->variables);
}
