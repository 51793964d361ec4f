/*
 * The inodes that Linux knows. A file that changes becomes another inode, and an open file holds
 * its contents; so Linux may cache them, and a reader never sees a mixture.
 */
#pragma once

#include "helpers/library/tree/source.h"

/* The limit on the total size of a tree's open files. A single file may be larger. */
#define MAX_HELD_BYTES (512 * MIB)

struct node {
	char *id;
	enum document_file file; /* DOCUMENT_FILES for the document's folder */
	uint64_t version;
	size_t size;
	int64_t time;
	uint64_t lookups, opens;
	struct buf data; /* while it is open */
};

/* The node of the file that was examined, or of its folder, with one more lookup. */
struct node *node_look_up(const struct query *answer, bool is_folder);
void node_forget(struct node *node, uint64_t lookups);

/* Takes over `data`, unless the node is open already. False past MAX_HELD_BYTES. */
bool node_open(struct node *node, struct buf *data);
void node_close(struct node *node);
