#include "supervisor/session/catalog.h"

#include <ev.h>
#include <search.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"
#include "supervisor/base/helper_call.h"
#include "supervisor/base/store.h"
#include "supervisor/config/settings.h"
#include "supervisor/session/registry.h"
#include "supervisor/session/session.h"

struct stored_name {
	char *name, *options;
};

struct loading {
	bool is_over;
	void (*reap)(const struct json *instances);
	struct buf *why;
};

struct visitor {
	void (*visit)(const char *name, const char *options, void *context);
	void *context;
};

static void *names;

static int
compare(const void *a, const void *b)
{
	return strcmp(((const struct stored_name *)a)->name, ((const struct stored_name *)b)->name);
}

static struct stored_name *
find(const char *name)
{
	struct stored_name **found =
	    tfind(&(struct stored_name){(char *)name, NULL}, &names, compare);

	return found ? *found : NULL;
}

void
catalog_note(const char *name, const char *options)
{
	struct stored_name *stored = find(name);

	if (settings.is_durable)
		return;
	if (!stored) {
		stored = xcalloc(1, sizeof(*stored));
		stored->name = xstrdup(name);
		if (!tsearch(stored, &names, compare))
			fatal("out of memory");
	}
	replace_string(&stored->options, xstrdup(options));
}

const char *
catalog_find(const char *name)
{
	const struct stored_name *stored = find(name);

	return stored ? stored->options : NULL;
}

bool
catalog_may_have(const char *name)
{
	return settings.is_durable ? store_exists() : find(name) != NULL;
}

static void
free_name(struct stored_name *stored)
{
	free(stored->name);
	free(stored->options);
	free(stored);
}

void
catalog_forget(const char *name)
{
	struct stored_name *stored = find(name);

	if (!stored)
		return;
	tdelete(stored, &names, compare);
	free_name(stored);
}

void
catalog_note_empty(const char *name)
{
	const struct session *session = registry_find(name);

	if (!store_is_busy_with(name) && !(session && session->ops->is_remote))
		catalog_forget(name);
}

static void
on_rechecked(void *context, const struct json *reply)
{
	struct stored_name *asked = context;

	if (reply_code(reply))
		log_warning("%s", reply_message(reply));
	else if (!json_first(json_get(reply, "checkpoints")))
		catalog_note_empty(asked->name);
	else if (!find(asked->name) && !store_is_busy_with(asked->name))
		catalog_note(asked->name, asked->options);
	free_name(asked);
}

void
catalog_recheck(const char *name, const char *options)
{
	struct buf request;

	if (!store_exists()) {
		catalog_note_empty(name);
		return;
	}
	struct stored_name *asked = xcalloc(1, sizeof(*asked));

	*asked = (struct stored_name){xstrdup(name), xstrdup(options)};
	store_begin(&request, "list", name);
	store_call(name, &request, on_rechecked, asked);
}

static void
visit_node(const void *node, VISIT when, void *context)
{
	const struct stored_name *stored = *(const struct stored_name *const *)node;
	const struct visitor *visitor = context;

	if (when == postorder || when == leaf)
		visitor->visit(stored->name, stored->options, visitor->context);
}

void
catalog_visit(void (*visit)(const char *name, const char *options, void *context), void *context)
{
	twalk_r(names, visit_node, &(struct visitor){visit, context});
}

static void
on_loaded(void *context, const struct json *reply)
{
	struct loading *loading = context;

	loading->is_over = true;
	if (reply_code(reply))
		fail(loading->why, "%s", reply_message(reply));
	loading->reap(json_get(reply, "instances"));
	JSON_FOREACH (row, json_get(reply, "sessions")) {
		struct buf options = {0};

		json_put_value(&options, NULL, json_get(row, "options"));
		catalog_note(json_string(json_get(row, "session")) ?: "", buf_string(&options));
		buf_free(&options);
	}
}

bool
catalog_load(void (*reap)(const struct json *instances), struct buf *why)
{
	struct loading loading = {.reap = reap, .why = why};
	struct buf request;

	if (!store_exists())
		return true;
	store_begin(&request, "start", NULL);
	json_put_bool(&request, "reap", true);
	store_call(NULL, &request, on_loaded, &loading);
	while (!loading.is_over)
		ev_run(EV_DEFAULT, EVRUN_ONCE);
	return why->len == 0;
}
