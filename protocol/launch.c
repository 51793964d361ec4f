#include "protocol/launch.h"

#include <string.h>

#include "common/alloc.h"
#include "protocol/documents.h"

/* A message is this struct, the filter, and strings that each begin with an enum string_kind. */
struct fixed_part {
	uint32_t isolation, network, hide_secrets, filter_len;
	uint64_t tmp_bytes, max_tasks, flags;
};

enum launch_flag {
	HAS_DOCUMENTS = 1,
	/* Always set. After an upgrade, the launch may come from a supervisor without this flag. */
	TAKES_WORKSPACE = 2,
};

enum string_kind {
	FOLDER = 'f',
	WORKSPACE = 'w',
	MANAGED = 'm',
	SHOWN = 's',
	GUARDED = 'g',
	HIDDEN = 'h'
};

const char *
isolation_name(enum isolation isolation)
{
	static const char *const names[ISOLATIONS] = {"none", "landlock", "namespaces"};

	return names[isolation];
}

static void
add_string(struct buf *out, enum string_kind kind, const char *text)
{
	if (!text)
		return;
	buf_add_char(out, (char)kind);
	buf_add(out, text, strlen(text) + 1);
}

static void
add_strings(struct buf *out, enum string_kind kind, const struct strlist *list)
{
	for (size_t i = 0; i < list->count; i++)
		add_string(out, kind, list->items[i]);
}

void
launch_encode(const struct launch *launch, const struct policy *policy, struct buf *out)
{
	struct fixed_part fixed = {launch->isolation,
	                           launch->network,
	                           policy->hide_secrets,
	                           policy->filter.len,
	                           launch->tmp_bytes,
	                           launch->max_tasks,
	                           (launch->has_documents ? HAS_DOCUMENTS : 0) | TAKES_WORKSPACE};

	buf_add(out, &fixed, sizeof(fixed));
	buf_add(out, policy->filter.data, policy->filter.len);
	add_string(out, FOLDER, launch->folder);
	add_string(out, WORKSPACE, launch->workspace);
	add_string(out, MANAGED, launch->managed);
	add_strings(out, SHOWN, &policy->shown);
	add_strings(out, GUARDED, &policy->guarded);
	add_strings(out, GUARDED, &launch->guarded);
	add_strings(out, HIDDEN, &policy->hidden);
}

static bool
take_string(char kind, const char *text, struct launch *launch, struct policy *policy)
{
	if (kind == FOLDER)
		replace_string(&launch->folder, xstrdup(text));
	else if (kind == WORKSPACE)
		replace_string(&launch->workspace, xstrdup(text));
	else if (kind == MANAGED)
		replace_string(&launch->managed, xstrdup(text));
	else if (kind == SHOWN)
		strlist_add(&policy->shown, text);
	else if (kind == GUARDED)
		strlist_add(&policy->guarded, text);
	else if (kind == HIDDEN)
		strlist_add(&policy->hidden, text);
	else
		return false;
	return true;
}

bool
launch_decode(const char *message, size_t len, struct launch *launch, struct policy *policy)
{
	struct fixed_part fixed;

	*launch = (struct launch){0};
	*policy = (struct policy){0};
	if (len <= sizeof(fixed) || message[len - 1] != '\0')
		return false;
	memcpy(&fixed, message, sizeof(fixed));
	if (fixed.isolation >= ISOLATIONS || fixed.filter_len > len - sizeof(fixed))
		return false;
	launch->isolation = fixed.isolation;
	launch->network = fixed.network;
	launch->has_documents = fixed.flags & HAS_DOCUMENTS;
	launch->sends_workspace = fixed.flags & TAKES_WORKSPACE;
	launch->tmp_bytes = fixed.tmp_bytes;
	launch->max_tasks = fixed.max_tasks;
	policy->hide_secrets = fixed.hide_secrets;
	buf_add(&policy->filter, message + sizeof(fixed), fixed.filter_len);
	for (const char *at = message + sizeof(fixed) + fixed.filter_len; at < message + len;
	     at += strlen(at) + 1)
		if (!take_string(*at, at + 1, launch, policy))
			return false;
	return launch->folder;
}

void
launch_free(struct launch *launch)
{
	free(launch->folder);
	free(launch->workspace);
	free(launch->managed);
	strlist_free(&launch->guarded);
	*launch = (struct launch){0};
}

void
policy_free(struct policy *policy)
{
	strlist_free(&policy->shown);
	strlist_free(&policy->guarded);
	strlist_free(&policy->hidden);
	buf_free(&policy->filter);
}

const char *
launch_private_parent(const struct launch *launch)
{
	static const char *const folders[] = {"/tmp", "/dev/shm"};
	const char *path = launch->isolation == ISOLATION_NAMESPACES ? launch->workspace : NULL;

	for (size_t i = 0; path && i < COUNT_OF(folders); i++)
		if (starts_with(path, folders[i]) &&
		    strrchr(path, '/') == path + strlen(folders[i]))
			return folders[i];
	return NULL;
}

char *
launch_host_path(const struct launch *launch, const char *name)
{
	if (strcmp(name, FOLDER_WORKSPACE) != 0)
		return xasprintf("%s/%s", launch->folder, name);
	return xstrdup(launch->workspace)
	           ?: xasprintf("%s/%s", launch->folder, launch->managed ?: name);
}

char *
launch_path(const struct launch *launch, const char *name)
{
	if (launch->isolation != ISOLATION_NAMESPACES)
		return launch_host_path(launch, name);
	if (strcmp(name, FOLDER_WORKSPACE) == 0)
		return xstrdup(launch->workspace ?: "/workspace");
	if (strcmp(name, FOLDER_DOCUMENTS) == 0)
		return xstrdup(DOCUMENTS_PATH);
	if (strcmp(name, FOLDER_HOME) == 0)
		return xstrdup("/home/" SANDBOX_USER);
	return xstrdup(launch_private_parent(launch) ? "/tmp/.cellar-tmp" : "/tmp");
}
