#include "helpers/store/instances.h"

#include <string.h>

#include "common/alloc.h"

struct item {
	struct instance instance;
	struct item *next;
};

struct memory {
	struct instances interface;
	struct item *items; /* in the keys' order */
};

/* Where the key is, or belongs. */
static struct item **
place_of(struct instances *self, const char *key)
{
	struct item **place = &CONTAINER_OF(self, struct memory, interface)->items;

	while (*place && strcmp((*place)->instance.key, key) < 0)
		place = &(*place)->next;
	return place;
}

static bool
has_key(const struct item *item, const char *key)
{
	return item && strcmp(item->instance.key, key) == 0;
}

static void
unlink_item(struct item **place)
{
	struct item *item = *place;

	*place = item->next;
	free(item->instance.key);
	free(item->instance.provider);
	free(item->instance.sandbox_id);
	free(item->instance.thread_id);
	free(item->instance.snapshot_id);
	free(item->instance.run_id);
	free(item);
}

static bool
get(struct instances *self, const char *key, instance_visitor *visit, void *context)
{
	for (const struct item *item = *place_of(self, key ?: "");
	     item && (!key || has_key(item, key)); item = item->next)
		visit(context, &item->instance);
	return true;
}

static bool
upsert(struct instances *self, const struct instance *instance)
{
	struct item *item = xcalloc(1, sizeof(*item)), **place = place_of(self, instance->key);

	item->instance = (struct instance){
	    xstrdup(instance->key),         xstrdup(instance->provider),
	    xstrdup(instance->sandbox_id),  xstrdup(instance->thread_id),
	    xstrdup(instance->snapshot_id), xstrdup(instance->run_id),
	    instance->updated_at_ms,
	};
	if (has_key(*place, instance->key))
		unlink_item(place);
	item->next = *place;
	*place = item;
	return true;
}

static bool
remove_key(struct instances *self, const char *key)
{
	struct item **place = place_of(self, key);

	if (has_key(*place, key))
		unlink_item(place);
	return true;
}

static void
destroy(struct instances *self)
{
	struct memory *memory = CONTAINER_OF(self, struct memory, interface);

	while (memory->items)
		unlink_item(&memory->items);
	free(memory);
}

struct instances *
instances_in_memory(void)
{
	struct memory *memory = xcalloc(1, sizeof(*memory));

	memory->interface = (struct instances){get, upsert, remove_key, destroy};
	return &memory->interface;
}
