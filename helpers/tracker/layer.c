#include "helpers/tracker/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/fd.h"
#include "helpers/tracker/garbage.h"
#include "helpers/tracker/scan.h"

static struct layer *
make(char *name, struct layer *below)
{
	struct layer *layer = xcalloc(1, sizeof(*layer));

	*layer = (struct layer){1, below ? below->depth + 1 : 1, .below = layer_retain(below)};
	layer->name = name;
	return layer;
}

struct layer *
layer_new(struct layer *below, int *folder)
{
	static unsigned long count;
	char *name = NULL;
	int result;

	do
		replace_string(&name, xasprintf("%lu", ++count));
	while ((result = mkdir(name, 0700)) < 0 && errno == EEXIST);
	if (result == 0 && (*folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0)
		return make(name, below);
	free(name);
	return NULL;
}

struct layer *
layer_inherit(const struct strlist *names)
{
	struct layer *top = NULL;

	for (size_t i = 0; i < names->count; i++) {
		struct layer *below = top;

		top = make(xstrdup(names->items[i]), below);
		top->is_inherited = true;
		layer_release(below);
	}
	return top;
}

struct layer *
layer_retain(struct layer *layer)
{
	if (layer)
		layer->references++;
	return layer;
}

void
layer_release(struct layer *layer)
{
	if (!layer || --layer->references > 0)
		return;
	if (!layer->is_inherited)
		garbage_add(layer->name);
	node_release(layer->state);
	layer_release(layer->below);
	free(layer->name);
	free(layer);
}

struct node *
layer_state(struct layer *layer, struct buf *why)
{
	struct scan scan = {.layer = layer->name};

	if (layer->state || (layer->below && !(scan.lower = layer_state(layer->below, why))))
		return layer->state;

	int folder = open(layer->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		fail(why, "cannot read the files that the fork began with: %m");
	else
		layer->state = scan_run(&scan, folder, why);
	fd_close(&folder);
	return layer->state;
}
