/* Reading grants. A file that might not mean what its writer thinks is refused. */
#include <arpa/inet.h>
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "common/path.h"
#include "common/spelling.h"
#include "protocol/hosts.h"
#include "protocol/ini_file.h"
#include "protocol/tools.h"
#include "supervisor/config/grants.h"

enum key {
	TOOL,
	MODE,
	MAX_TAINT,
	RESULT_CLASS,
	UNTRUSTED,
	PATHS,
	SESSION_PATHS,
	HOSTS,
	KEYS
};

static const char *const key_names[KEYS] = {"tool",      "mode",  "max_taint",     "result_class",
                                            "untrusted", "paths", "session_paths", "hosts"};
static const char *const mode_names[] = {"auto", "ask", "deny", NULL};

static const char *const session_folders[] = {SESSION_TMP, SESSION_SHM, SESSION_HOME};

struct reading {
	struct grant *grant;
	bool seen[KEYS];
};

static bool
read_tool(const struct ini_entry *entry, struct grant *grant, struct buf *why)
{
	return ini_text(entry, &grant->tool, why) &&
	       (grant_is_for_open(grant) || tool_find(grant->tool, why));
}

static bool
is_for(const struct grant *grant, enum need need)
{
	return grant->tool && strcmp(grant->tool, pseudo_tools[need]) == 0;
}

char *
grants_name_interpreter(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || S_ISDIR(status.st_mode))
		return path_resolve_existing(path);
	char *parent = path_parent(path), *folder = path_resolve_existing(parent);
	char *name = path_absolute(folder, basename(path));

	free(parent);
	free(folder);
	return name;
}

static char *
canonical(const struct ini_entry *entry, const struct grant *grant, const char *path)
{
	if (path[0] != '/' && path[0] != '~')
		return path_normalize(path);
	char *absolute = ini_resolve_path(entry, path);

	replace_string(&absolute, is_for(grant, NEED_INTERPRETER)
	                              ? grants_name_interpreter(absolute)
	                              : path_resolve_existing(absolute));
	return absolute;
}

/* These paths would match no file, so a denial that named them would deny nothing. */
static const char *
path_objection(const struct ini_entry *entry, const char *path)
{
	if (!path[0] || strchr(path, '*'))
		return "a folder stands for all that is in it";
	if (path[0] == '$' || (path[0] == '~' && path[1] && path[1] != '/'))
		return "only ~/ is expanded; for a name that starts so, put ./ before it";
	if (starts_with(path, "\u201c") || starts_with(path, "\u2018"))
		return "use straight quotes";
	if (entry->value[0] != '[' &&
	    (strchr(path, ',') || strstr(path, " /") || strstr(path, ":/")))
		return "write several as [\"a\", \"b\"], and one with such a name in brackets too";
	return NULL;
}

static bool
read_paths(const struct ini_entry *entry, struct grant *grant, struct buf *why)
{
	struct strlist *paths = &grant->paths;

	if (!ini_list(entry, paths, why))
		return false;
	for (size_t i = 0; i < paths->count; i++) {
		const char *objection = path_objection(entry, paths->items[i]);

		if (objection)
			return fail(why, "\"%s\" is not a path: %s", paths->items[i], objection);
		replace_string(&paths->items[i], canonical(entry, grant, paths->items[i]));
		if (path_is_within(paths->items[i], ".."))
			return fail(why,
			            "a relative path is in the workspace, and cannot leave it");
	}
	return true;
}

static bool
is_session_path(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(session_folders); i++)
		if (path_is_within(path, session_folders[i]))
			return true;
	return false;
}

static bool
read_session_paths(const struct ini_entry *entry, struct grant *grant, struct buf *why)
{
	struct strlist *paths = &grant->session_paths;

	if (!ini_list(entry, paths, why))
		return false;
	for (size_t i = 0; i < paths->count; i++) {
		const char *objection = path_objection(entry, paths->items[i]);
		char *plain = path_normalize(paths->items[i]);

		if (!objection && !is_session_path(plain))
			objection = "a session's own folders are " SESSION_TMP ", " SESSION_SHM
			            " and " SESSION_HOME;
		if (objection)
			fail(why, "\"%s\" is not a session's path: %s", paths->items[i], objection);
		replace_string(&paths->items[i], plain);
		if (objection)
			return false;
	}
	return true;
}

/* Spells an address as the downloader does. False for what can be no URL's host. */
static bool
normalise_host(char **host)
{
	char *name = *host + (starts_with(*host, "*.") ? 2 : 0), text[INET6_ADDRSTRLEN];
	struct in6_addr address;

	for (char *c = name; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	if (inet_pton(AF_INET6, *host, &address) == 1) {
		bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&address);

		replace_string(host, xstrdup(inet_ntop(is_ipv4 ? AF_INET : AF_INET6,
		                                       address.s6_addr + (is_ipv4 ? 12 : 0), text,
		                                       sizeof(text))));
		return true;
	}
	if (name[0] == '.' || strstr(name, ".."))
		return false;
	if (ends_with(name, "."))
		name[strlen(name) - 1] = '\0';
	if (!name[strspn(name, "0123456789.")])
		return inet_pton(AF_INET, *host, &address) == 1;
	return !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.-_")];
}

static bool
expand_short_names(struct strlist *hosts, struct buf *why)
{
	struct strlist given = *hosts;
	bool ok = true;

	*hosts = (struct strlist){0};
	for (size_t i = 0; ok && i < given.count; i++) {
		struct strlist meant = {0};

		if (strpbrk(given.items[i], ".:"))
			strlist_add(&meant, given.items[i]);
		else
			ok = host_rules_add(&meant, given.items[i], why);
		strlist_add_all(hosts, &meant);
		strlist_free(&meant);
	}
	strlist_free(&given);
	return ok;
}

static bool
read_hosts(const struct ini_entry *entry, struct grant *grant, struct buf *why)
{
	struct strlist *hosts = &grant->hosts;

	if (!ini_list(entry, hosts, why))
		return false;
	for (size_t i = 0; i < hosts->count; i++)
		if (!normalise_host(&hosts->items[i]))
			return fail(why,
			            "\"%s\" is not a host: give a name in ASCII, *.NAME or a whole "
			            "address, with no scheme, port or brackets",
			            hosts->items[i]);
	return !is_for(grant, NEED_NETWORK) || expand_short_names(hosts, why);
}

static bool
constraint_applies(enum key key, const struct grant *grant)
{
	if (key == HOSTS)
		return strcmp(grant->tool, "web_download") == 0 || is_for(grant, NEED_NETWORK);
	if (key == SESSION_PATHS)
		return !grant_is_for_open(grant);
	return !is_for(grant, NEED_NETWORK) && !is_for(grant, NEED_GPU);
}

static bool
read_constraint(enum key key, const struct ini_entry *entry, struct grant *grant, struct buf *why)
{
	const struct strlist *list = key == PATHS   ? &grant->paths
	                             : key == HOSTS ? &grant->hosts
	                                            : &grant->session_paths;

	if (grant->tool && !constraint_applies(key, grant))
		return fail(why, "%s does not apply to %s", key_names[key], grant->tool);
	bool ok = key == PATHS   ? read_paths(entry, grant, why)
	          : key == HOSTS ? read_hosts(entry, grant, why)
	                         : read_session_paths(entry, grant, why);

	return ok &&
	       (list->count > 0 ||
	        fail(why, "%s is empty; to have no such limit, leave it out", key_names[key]));
}

static bool
read_value(enum key key, const struct ini_entry *entry, struct grant *grant, struct buf *why)
{
	switch (key) {
	case TOOL:
		return read_tool(entry, grant, why);
	case MODE:
		return ini_choice(entry, mode_names, &grant->mode, why);
	case MAX_TAINT:
		return ini_choice(entry, taint_names, &grant->max_taint, why);
	case RESULT_CLASS:
		return ini_choice(entry, taint_names, &grant->result_class, why);
	case UNTRUSTED:
		return ini_flag(entry, &grant->untrusted, why);
	default:
		return read_constraint(key, entry, grant, why);
	}
}

static bool
visit(void *context, const struct ini_entry *entry, struct buf *why)
{
	struct spelling spelling = {.word = entry->key};
	struct reading *reading = context;

	if (!entry->key)
		return strcasecmp(entry->section, "constraints") == 0 ||
		       fail(why, "unknown section [%.200s]: a grant has only [constraints]",
		            entry->section);
	for (enum key key = 0; key < KEYS; key++) {
		spelling_offer(&spelling, key_names[key]);
		if (strcmp(entry->key, key_names[key]) != 0)
			continue;
		if ((key >= PATHS) != (entry->section[0] != '\0'))
			return fail(why, "%s belongs %s [constraints]", entry->key,
			            key >= PATHS ? "under" : "above");
		if (reading->seen[key])
			return fail(why, "%s is given twice: a file holds one grant", entry->key);
		reading->seen[key] = true;
		return read_value(key, entry, reading->grant, why);
	}
	fail(why, "unknown key \"%.200s\"", entry->key);
	spelling_suggest(&spelling, why);
	return false;
}

static struct grant *
add(struct grants *grants)
{
	grants->items = xreallocarray(grants->items, grants->count + 1, sizeof(*grants->items));
	grants->items[grants->count] =
	    (struct grant){.max_taint = TAINT_PRIVATE, .result_class = TAINT_PRIVATE};
	return &grants->items[grants->count++];
}

/* Takes over `path`. */
static bool
read_file(char *path, struct grants *grants, struct buf *why)
{
	struct reading reading = {.grant = add(grants)};

	reading.grant->file = path;
	if (grants->count > MAX_GRANTS)
		return fail(why, "%s:1: there may be %d grants", path, MAX_GRANTS);
	return ini_file_read(path, visit, &reading, why) &&
	       ((reading.seen[TOOL] && reading.seen[MODE]) ||
	        fail(why, "%s:1: a grant needs a %s", path,
	             key_names[reading.seen[TOOL] ? MODE : TOOL]));
}

static void
add_built_in(struct grants *grants)
{
	grants->is_built_in = true;
	for (size_t i = 0; i < tool_count; i++) {
		struct grant *grant = add(grants);

		grant->tool = xstrdup(tools[i].name);
		grant->mode = tools[i].target == TARGET_URL ? GRANT_ASK : GRANT_AUTO;
		grant->max_taint = TAINT_SECRET;
		strlist_add(&grant->paths, "");
		for (size_t j = 0; j < COUNT_OF(session_folders); j++)
			strlist_add(&grant->session_paths, session_folders[j]);
	}

	struct grant *network = add(grants);

	network->tool = xstrdup(pseudo_tools[NEED_NETWORK]);
	network->max_taint = TAINT_SECRET;
}

/* Editors keep their locks and swap files under names that start with a dot. */
static int
is_grant_file(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && suffix &&
	       (strcasecmp(suffix, ".conf") == 0 || strcasecmp(suffix, ".toml") == 0);
}

bool
grants_load(const char *folder, struct grants *grants, struct buf *why)
{
	struct dirent **entries = NULL;
	int count = folder ? scandir(folder, &entries, is_grant_file, alphasort) : 0;
	bool ok = count >= 0 || fail(why, "cannot read the grants in %s: %m", folder);

	*grants = (struct grants){0};
	if (!folder)
		add_built_in(grants);
	for (int i = 0; i < count; i++) {
		ok = ok && read_file(path_absolute(folder, entries[i]->d_name), grants, why);
		free(entries[i]);
	}
	free(entries);
	if (!ok)
		grants_free(grants);
	return ok;
}

void
grants_free(struct grants *grants)
{
	for (size_t i = 0; i < grants->count; i++) {
		free(grants->items[i].file);
		free(grants->items[i].tool);
		strlist_free(&grants->items[i].paths);
		strlist_free(&grants->items[i].session_paths);
		strlist_free(&grants->items[i].hosts);
	}
	free(grants->items);
	*grants = (struct grants){0};
}
