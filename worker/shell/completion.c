#include "worker/shell/completion.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "worker/shell/bash.h"

#define MAX_MATCHES 5000

struct search {
	const char *typed;
	char quote;
	struct strlist found;
};

/* `folder` is kept as it was typed, with any tilde. */
static void
add_quoted(struct search *search, const char *folder, const char *name, const char *suffix)
{
	const char *special = search->quote ? "\"$`\\" : " \t\n!\"#$&'()*;<>?[\\]`{|}";
	char *plain = xasprintf("%s%s%s", folder, name, suffix);
	struct buf out = {0};

	for (const char *c = plain; *c; c++) {
		if (search->quote == '\'' && *c == '\'')
			buf_add_string(&out, "'\\'");
		else if (search->quote != '\'' && strchr(special, *c))
			buf_add_char(&out, '\\');
		buf_add_char(&out, *c);
	}
	strlist_adopt(&search->found, buf_take(&out));
	free(plain);
}

static void
offer(struct search *search, const char *name)
{
	if (starts_with(name, search->typed))
		strlist_add(&search->found, name);
}

static void
offer_variables(struct search *search, SHELL_VAR **variables)
{
	for (SHELL_VAR **each = variables; each && *each; each++)
		offer(search, (*each)->name);
	free(variables);
}

enum wanted {
	WANT_PROGRAMS = 1,
	WANT_FOLDERS = 2,
	WANT_ALL = 7,
};

static void
offer_entries(struct search *search, const char *path, const char *shown, enum wanted wanted)
{
	const char *prefix = search->typed + strlen(shown);
	DIR *folder = opendir(path[0] ? path : ".");
	struct stat status;

	if (!folder)
		return;
	for (const struct dirent *entry;
	     search->found.count < MAX_MATCHES && (entry = readdir(folder));) {
		const char *name = entry->d_name;

		if (!starts_with(name, prefix) || (name[0] == '.' && prefix[0] != '.'))
			continue;
		if (fstatat(dirfd(folder), name, &status, 0) == 0 && S_ISDIR(status.st_mode)) {
			if (wanted & WANT_FOLDERS)
				add_quoted(search, shown, name, "/");
		} else if (wanted == WANT_ALL || faccessat(dirfd(folder), name, X_OK, 0) == 0) {
			add_quoted(search, shown, name, "");
		}
	}
	closedir(folder);
}

static void
offer_files(struct search *search, enum wanted wanted)
{
	const char *slash = strrchr(search->typed, '/');
	char *shown = xstrndup(search->typed, slash ? slash + 1 - search->typed : 0);
	char *path = search->quote ? xstrdup(shown) : bash_tilde_expand(shown, 0);

	offer_entries(search, path, shown, wanted);
	free(path);
	free(shown);
}

static void
offer_commands(struct search *search)
{
	const char *path = get_string_value("PATH") ?: "";
	alias_t **all = all_aliases();
	struct strlist folders = {0};

	for (alias_t **each = all; each && *each; each++)
		offer(search, (*each)->name);
	free(all);
	offer_variables(search, all_visible_functions());
	for (const STRING_INT_ALIST *keyword = word_token_alist; keyword->word; keyword++)
		offer(search, keyword->word);
	for (int i = 0; i < num_shell_builtins; i++)
		if (shell_builtins[i].function && (shell_builtins[i].flags & BUILTIN_ENABLED))
			offer(search, shell_builtins[i].name);
	strlist_split(&folders, path, strlen(path), ':');
	for (size_t i = 0; i < folders.count; i++)
		offer_entries(search, folders.items[i], "", WANT_PROGRAMS);
	strlist_free(&folders);
}

void
completion_find(const char *text, const struct word *word, struct strlist *matches)
{
	char *typed = words_typed(text, word);
	struct search search = {typed, .quote = word->quote};

	if (word->role == WORD_VARIABLE)
		offer_variables(&search, all_visible_variables());
	else if (word->role == WORD_ARGUMENT)
		offer_files(&search, WANT_ALL);
	else if (strchr(typed, '/'))
		offer_files(&search, WANT_PROGRAMS | WANT_FOLDERS);
	else
		offer_commands(&search);

	strlist_sort(&search.found);
	for (size_t i = 0; i < MIN(search.found.count, MAX_MATCHES); i++)
		if (i == 0 || strcmp(search.found.items[i], search.found.items[i - 1]) != 0)
			strlist_add(matches, search.found.items[i]);
	strlist_free(&search.found);
	free(typed);
}
