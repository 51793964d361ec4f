#include "helpers/library/tree/nodes.h"

#include <search.h>
#include <string.h>

#include "common/alloc.h"
#include "common/log.h"

static void *nodes;
static size_t held_bytes;

static int
compare(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	if (a->version != b->version)
		return a->version < b->version ? -1 : 1;
	return (int)a->file - (int)b->file ?: strcmp(a->id, b->id);
}

struct node *
node_look_up(const struct query *answer, bool is_folder)
{
	struct node wanted = {answer->id, DOCUMENT_FILES, .time = answer->time};

	if (!is_folder) {
		wanted.file = answer->file;
		wanted.version = answer->version;
		wanted.size = answer->size;
	}
	struct node **found = tfind(&wanted, &nodes, compare);
	struct node *node = found ? *found : xcalloc(1, sizeof(*node));

	if (!found) {
		*node = wanted;
		node->id = xstrdup(answer->id);
		if (!tsearch(node, &nodes, compare))
			fatal("out of memory");
	}
	node->lookups++;
	return node;
}

void
node_forget(struct node *node, uint64_t lookups)
{
	node->lookups -= lookups;
	if (node->lookups > 0 || node->opens > 0)
		return;
	tdelete(node, &nodes, compare);
	free(node->id);
	free(node);
}

bool
node_open(struct node *node, struct buf *data)
{
	if (node->opens == 0) {
		if (held_bytes > 0 && held_bytes + node->size > MAX_HELD_BYTES)
			return false;
		held_bytes += node->size;
		node->data = *data;
		*data = (struct buf){0};
	}
	node->opens++;
	return true;
}

void
node_close(struct node *node)
{
	if (--node->opens > 0)
		return;
	held_bytes -= node->size;
	buf_free(&node->data);
	node_forget(node, 0);
}
