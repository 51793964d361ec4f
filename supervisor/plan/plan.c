#include "supervisor/plan/plan.h"

#include <string.h>

#include "common/alloc.h"
#include "common/path.h"
#include "supervisor/plan/digest.h"
#include "supervisor/plan/stamps.h"

/* The encoding is this struct, the stamps, and lists of strings. */
struct heading {
	size_t stamps_len, mount_stamps_len;
	bool is_direct, is_exposed;
};

struct encoding {
	struct strlist texts, view, template_view;
};

#define TEXTS(plan)                                                                                \
	{                                                                                          \
		&(plan)->template_id, &(plan)->template_cwd, &(plan)->cache, &(plan)->identity     \
	}
#define LISTS(plan, encoding)                                                                      \
	{                                                                                          \
		&(encoding).texts, &(encoding).view, &(encoding).template_view, &(plan)->files,    \
		    &(plan)->variables, &(plan)->home_variables, &(plan)->guards, &(plan)->argv,   \
		    &(plan)->env, &(plan)->git_folders, &(plan)->secret_links, &(plan)->covered    \
	}

static void
encoding_free(struct encoding *encoding)
{
	strlist_free(&encoding->texts);
	strlist_free(&encoding->view);
	strlist_free(&encoding->template_view);
}

void
plan_encode(struct plan *plan, struct buf *out)
{
	struct encoding encoding = {0};
	struct strlist *lists[] = LISTS(plan, encoding);
	char **texts[] = TEXTS(plan);

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		strlist_add(&encoding.texts, *texts[i] ?: "");
	view_to_strings(&plan->view, &encoding.view);
	view_to_strings(&plan->template_view, &encoding.template_view);
	buf_add(out,
	        &(struct heading){plan->stamps.len, plan->mount_stamps.len, plan->is_direct,
	                          plan->is_exposed},
	        sizeof(struct heading));
	buf_add(out, plan->stamps.data, plan->stamps.len);
	buf_add(out, plan->mount_stamps.data, plan->mount_stamps.len);
	strlists_encode(lists, COUNT_OF(lists), out);
	encoding_free(&encoding);
}

struct plan *
plan_decode(const char *text, size_t len)
{
	struct plan *plan = xcalloc(1, sizeof(*plan));
	struct encoding encoding = {0};
	struct strlist *lists[] = LISTS(plan, encoding);
	char **texts[] = TEXTS(plan);
	struct heading heading;

	memcpy(&heading, text, sizeof(heading));
	plan->references = 1;
	plan->is_direct = heading.is_direct;
	plan->is_exposed = heading.is_exposed;
	const char *end = text + len;

	text += sizeof(heading);
	buf_add(&plan->stamps, text, heading.stamps_len);
	text += heading.stamps_len;
	buf_add(&plan->mount_stamps, text, heading.mount_stamps_len);
	text += heading.mount_stamps_len;
	len = end - text;
	plan->digest = digest_of(text, len);
	strlists_decode(text, len, lists, COUNT_OF(lists));
	for (size_t i = 0; i < MIN(COUNT_OF(texts), encoding.texts.count); i++)
		*texts[i] = *encoding.texts.items[i] ? xstrdup(encoding.texts.items[i]) : NULL;
	/* This process's own child wrote the views. */
	if (!view_from_strings(&encoding.view, &plan->view) ||
	    !view_from_strings(&encoding.template_view, &plan->template_view))
		abort();
	encoding_free(&encoding);
	return plan;
}

void
plan_stamp_mounts(const struct plan *plan, struct buf *stamps)
{
	for (size_t i = 0; i < plan->view.count; i++) {
		const struct view_entry *entry = &plan->view.entries[i];

		if (!view_restricts(entry))
			continue;
		/* A folder that cells cannot change stands for all that is hidden in it. */
		char *folder =
		    entry->within->kind == VIEW_WRITABLE ? NULL : path_parent(entry->path);

		stamps_add_contents(stamps, folder ?: entry->path);
		free(folder);
	}
	for (size_t i = 0; i < plan->secret_links.count; i++)
		stamps_add_contents(stamps, plan->secret_links.items[i]);
	for (size_t i = 0; i < plan->covered.count; i++)
		stamps_add_contents(stamps, plan->covered.items[i]);
}

struct plan *
plan_retain(struct plan *plan)
{
	if (plan)
		plan->references++;
	return plan;
}

void
plan_release(struct plan *plan)
{
	if (!plan || --plan->references > 0)
		return;
	struct encoding none = {0};
	struct strlist *lists[] = LISTS(plan, none);
	char **texts[] = TEXTS(plan);

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		strlist_free(lists[i]);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		free(*texts[i]);
	view_free(&plan->view);
	view_free(&plan->template_view);
	buf_free(&plan->stamps);
	buf_free(&plan->mount_stamps);
	free(plan->digest);
	free(plan);
}

void
plan_request_name(const struct plan_request *request, struct buf *name)
{
	const struct launch *launch = request->launch;
	struct template_key key = *request->key;
	struct strlist hosts = launch->hosts;
	const char *texts[] = {key.language->name, key.interpreter, launch->workspace, launch->cwd};

	buf_printf(name, "%d%d%d%d%d%d%d", key.ipython, launch->isolation, launch->network,
	           launch->gpu, launch->has_documents, launch->is_isolated,
	           launch->certificates != NULL);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		buf_add(name, texts[i] ?: "", strlen(texts[i] ?: "") + 1);
	strlists_encode((struct strlist *[]){&key.preload, &key.env, &hosts}, 3, name);
	access_encode(request->access, name);
}

void
kept_request_init(struct kept_request *kept, const struct plan_request *request)
{
	*kept = (struct kept_request){.request = {&kept->key, &kept->launch, &kept->access}};
	template_key_copy(&kept->key, request->key);
	launch_copy(&kept->launch, request->launch);
	/* A plan depends only on whether there are any, and they are large. */
	if (kept->launch.certificates)
		replace_string(&kept->launch.certificates, xstrdup(""));
	access_copy(&kept->access, request->access);
	plan_request_name(request, &kept->name);
}

bool
kept_request_has_name(const struct kept_request *kept, const struct buf *name)
{
	return kept->name.len == name->len && memcmp(kept->name.data, name->data, name->len) == 0;
}

void
kept_request_free(struct kept_request *kept)
{
	template_key_free(&kept->key);
	launch_free(&kept->launch);
	access_free(&kept->access);
	buf_free(&kept->name);
}
