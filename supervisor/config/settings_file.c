#include "supervisor/config/settings_file.h"

#include <string.h>

#include "common/alloc.h"
#include "common/spelling.h"
#include "protocol/caps.h"
#include "protocol/ini_file.h"
#include "protocol/requests.h"

#define MOST_SESSIONS 1000000
#define MOST_PROCESSES 4000000

static const char *const sections[] = {"paths",     "limits", "sandbox",
                                       "approvals", "kernel", "backend"};

enum value_kind {
	PATH,
	PATHS,
	PROGRAM,
	TEXT,
	LIST,
	FLAG,
	SECONDS,
	INTEGER,
	CHOICE,
	LANGUAGE
};

struct key {
	const char *section, *name;
	size_t offset;
	enum value_kind kind;
	int64_t least, most;
	const char *const *choices;
};

#define GENERAL(member) offsetof(struct settings, member)
#define KERNEL(member) offsetof(struct kernel_settings, member)

static const struct key keys[] = {
    {"paths", "home", GENERAL(home), .kind = PATH},
    {"paths", "grants", GENERAL(grants_folder), .kind = PATH},
    {"approvals", "ttl_ms", GENERAL(approval_ttl_ms), INTEGER, 1, .most = 1000LL * MAX_SECONDS},
    {"limits", "download_mb", GENERAL(download_mb), INTEGER, 1, .most = MAX_MEMORY_MB},
    {"limits", "download_timeout", GENERAL(download_timeout), .kind = SECONDS},
    {"limits", "kept_files_mb", GENERAL(kept_files_mb), INTEGER, 1, .most = MAX_MEMORY_MB},
    {"limits", "max_output", GENERAL(max_output), INTEGER, 1, .most = LARGEST_MAX_OUTPUT},
    {"limits", "timeout", GENERAL(timeout), .kind = SECONDS},
    {"limits", "grace", GENERAL(grace), .kind = SECONDS},
    {"limits", "idle_timeout", GENERAL(idle_timeout), .kind = SECONDS},
    {"limits", "orphan_timeout", GENERAL(orphan_timeout), .kind = SECONDS},
    {"limits", "max_sessions", GENERAL(max_sessions), INTEGER, 1, .most = MOST_SESSIONS},
    {"limits", "memory_mb", GENERAL(memory_mb), INTEGER, .most = MAX_MEMORY_MB},
    {"limits", "processes", GENERAL(processes), INTEGER, 1, .most = MOST_PROCESSES},
    {"limits", "documents_mb", GENERAL(documents_mb), INTEGER, 1, .most = MAX_MEMORY_MB},
    {"limits", "tmp_mb", GENERAL(tmp_mb), INTEGER, 1, .most = MAX_MEMORY_MB},
    {"sandbox", "mode", GENERAL(sandbox), CHOICE, .choices = sandbox_mode_names},
    {"sandbox", "read_only", GENERAL(read_only), .kind = PATHS},
    {"sandbox", "hidden", GENERAL(hidden), .kind = PATHS},
    {"sandbox", "hide_secrets", GENERAL(hide_secrets), .kind = FLAG},
    {"sandbox", "pass_env", GENERAL(pass_env), .kind = LIST},
    {"kernel", "language", KERNEL(language), .kind = LANGUAGE},
    {"kernel", "interpreter", KERNEL(interpreter), .kind = PROGRAM},
    {"kernel", "backend", KERNEL(backend), .kind = TEXT},
    {"kernel", "preload", KERNEL(preload), .kind = LIST},
};

struct loading {
	struct settings *loaded;
	const char *section; /* one of `sections`, or NULL before the first heading */
	void *target;        /* the struct that the section's keys are offsets in */
};

static char *
unquote(const char *written)
{
	size_t len = strlen(written);
	bool quoted = len >= 2 && written[0] == '"' && written[len - 1] == '"';

	return quoted ? xstrndup(written + 1, len - 2) : xstrdup(written);
}

static bool
enter_backend(struct loading *loading, const char *written, struct buf *why)
{
	struct settings *loaded = loading->loaded;
	char *name = unquote(written);
	bool ok =
	    (is_valid_name(name) && strcmp(name, LOCAL_BACKEND) != 0) ||
	    fail(why, "in [backend.NAME], NAME must be " NAME_RULE ", and not " LOCAL_BACKEND);

	loading->target = settings_find_backend(loaded, name);
	if (ok && !loading->target && loaded->backend_count == MAX_BACKENDS) {
		ok = fail(why, "over the limit of %d backends", MAX_BACKENDS);
	} else if (ok && !loading->target) {
		loaded->backends = xreallocarray(loaded->backends, loaded->backend_count + 1,
		                                 sizeof(*loaded->backends));
		loaded->backends[loaded->backend_count] =
		    (struct backend_settings){.name = xstrdup(name)};
		loading->target = &loaded->backends[loaded->backend_count++];
	}
	free(name);
	return ok;
}

static bool
enter_kernel(struct loading *loading, const char *written, struct buf *why)
{
	char *name = unquote(written);
	bool ok = true;

	loading->target = settings_find_kernel(loading->loaded, name);
	if (!is_valid_name(name))
		ok = fail(why, "in [kernel.NAME], NAME must be " NAME_RULE);
	else if (!loading->target && loading->loaded->kernel_count == MAX_KERNELS)
		ok = fail(why, "over the limit of %d kernels", MAX_KERNELS);
	else if (!loading->target)
		loading->target = settings_add_kernel(loading->loaded, name, LANGUAGE_PYTHON);
	free(name);
	return ok;
}

static bool
is_in(const struct loading *loading, const char *section)
{
	return loading->section && strcmp(loading->section, section) == 0;
}

static bool
enter_section(struct loading *loading, const char *heading, struct buf *why)
{
	size_t len = strcspn(heading, ".");
	char *kind = xstrndup(heading, len);
	struct spelling spelling = {.word = kind};

	loading->section = NULL;
	loading->target = loading->loaded;
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		if (strcasecmp(sections[i], kind) == 0)
			loading->section = sections[i];
		else
			spelling_offer(&spelling, sections[i]);
	free(kind);

	if (is_in(loading, "kernel"))
		return enter_kernel(loading, heading + len + (heading[len] == '.'), why);
	if (is_in(loading, "backend"))
		return enter_backend(loading, heading + len + (heading[len] == '.'), why);
	if (loading->section && !heading[len])
		return true;
	fail(why, "unknown section [%.200s]", heading);
	spelling_suggest(&spelling, why);
	return false;
}

static bool
read_language(const struct ini_entry *entry, const struct language **language, struct buf *why)
{
	struct strlist names = {0};
	unsigned index = 0;

	for (size_t i = 0; i < language_count; i++)
		strlist_add(&names, languages[i].name);
	bool ok = ini_choice(entry, (const char *const *)names.items, &index, why);

	*language = &languages[index];
	strlist_free(&names);
	return ok;
}

static bool
read_value(const struct key *key, const struct ini_entry *entry, void *slot, struct buf *why)
{
	switch (key->kind) {
	case PATH:
		return ini_path(entry, slot, why);
	case PATHS:
		return ini_paths(entry, slot, why);
	case PROGRAM:
		return ini_program(entry, slot, why);
	case TEXT:
		return ini_text(entry, slot, why);
	case LIST:
		return ini_list(entry, slot, why);
	case FLAG:
		return ini_flag(entry, slot, why);
	case SECONDS:
		return ini_seconds(entry, slot, why);
	case INTEGER:
		return ini_integer(entry, key->least, key->most, slot, why);
	case CHOICE:
		return ini_choice(entry, key->choices, slot, why);
	case LANGUAGE:
		return read_language(entry, slot, why);
	}
	return false;
}

static bool
visit(void *context, const struct ini_entry *entry, struct buf *why)
{
	struct loading *loading = context;
	struct spelling spelling = {.word = entry->key};
	const char *belongs_in = NULL;

	if (!entry->key)
		return enter_section(loading, entry->section, why);
	if (is_in(loading, "backend"))
		return backend_read_type(loading->target, entry, why);
	for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++) {
		bool here = loading->section && strcmp(key->section, loading->section) == 0;

		if (strcmp(key->name, entry->key) == 0) {
			if (here)
				return read_value(key, entry, (char *)loading->target + key->offset,
				                  why);
			belongs_in = key->section;
		} else if (here) {
			spelling_offer(&spelling, key->name);
		}
	}
	if (belongs_in)
		return fail(why, "%s belongs under [%s%s]", entry->key, belongs_in,
		            strcmp(belongs_in, "kernel") == 0 ? ".NAME" : "");
	fail(why, "unknown key \"%.200s\"", entry->key);
	spelling_suggest(&spelling, why);
	return false;
}

/* The second pass, when every backend's type is known. */
static bool
visit_backend_keys(void *context, const struct ini_entry *entry, struct buf *why)
{
	struct loading *loading = context;

	if (!entry->key)
		return enter_section(loading, entry->section, why) &&
		       (!is_in(loading, "backend") ||
		        ((struct backend_settings *)loading->target)->type ||
		        fail(why, "a backend needs a type"));
	return !is_in(loading, "backend") || backend_read_key(loading->target, entry, why);
}

/* The last pass. A kernel must never run locally because its backend was misspelled. */
static bool
visit_references(void *context, const struct ini_entry *entry, struct buf *why)
{
	struct loading *loading = context;

	if (!entry->key)
		return enter_section(loading, entry->section, why) &&
		       (!is_in(loading, "backend") || backend_check(loading->target, why));
	if (!is_in(loading, "kernel") || strcmp(entry->key, "backend") != 0)
		return true;
	const char *name = ((struct kernel_settings *)loading->target)->backend;

	return strcmp(name, LOCAL_BACKEND) == 0 || settings_find_backend(loading->loaded, name) ||
	       fail(why, "there is no [backend.%.200s]", name);
}

bool
settings_file_read(struct settings *loaded, struct buf *why)
{
	static ini_visitor *const passes[] = {visit, visit_backend_keys, visit_references};

	for (size_t i = 0; i < COUNT_OF(passes); i++)
		if (!ini_file_read(loaded->file, passes[i], &(struct loading){.loaded = loaded},
		                   why))
			return false;
	return true;
}
