/*
 * A layer is a frozen folder that overlays share as a lower layer. The lowest has a whole state,
 * and each above it what has changed since, with whiteouts for what was deleted. Layers are
 * numbered folders in the working directory.
 */
#pragma once

#include "common/strlist.h"
#include "helpers/tracker/node.h"

/* Past this many, the next layer is a whole state again. Each one slows an overlay's lookups. */
#define MAX_LAYERS 64

struct layer {
	unsigned references, depth;
	char *name;
	struct layer *below; /* or NULL */
	bool is_inherited;   /* from an earlier tracker, whose other users are unknown */
	struct node *state;  /* see layer_state() */
};

/* Makes an empty layer, and gives its open folder. NULL, with errno. */
struct layer *layer_new(struct layer *below, int *folder);

/* Takes up an earlier tracker's layers. `names` has the lowest first, and is not empty. */
struct layer *layer_inherit(const struct strlist *names);

/* Both accept NULL. The first returns its argument. */
struct layer *layer_retain(struct layer *layer);
void layer_release(struct layer *layer);

/* What the layer and those below it hold together. It is read at the first call; NULL if that
 * fails. */
struct node *layer_state(struct layer *layer, struct buf *why);
