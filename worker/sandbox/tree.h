/* The sandbox's end of the program that gives it its documents: see protocol/documents.h. */
#pragma once

#include "protocol/errors.h"

/* What comes with a launch that has documents. */
struct tree_ends {
	int socket;
	int link; /* only watched: a word from the supervisor ends the wait */
};

/* Waits until the tree is there, and closes `socket`. *mount is -1 if the tree was written out. */
enum error_code tree_await(struct tree_ends *ends, int *mount, struct buf *why);
