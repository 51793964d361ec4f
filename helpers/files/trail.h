/* Follows a path as the kernel would for a cell, and notes the links on the way. */
#pragma once

#include "common/strlist.h"

#define TRAIL_MAX_LINKS 40

struct trail {
	char *end;            /* absolute and canonical; what does not exist is taken as written */
	struct strlist links; /* where each link that was followed lies */
	bool names_secret;    /* the path, or a link's target, is a secret path */
	bool loops;           /* it stopped after TRAIL_MAX_LINKS */
};

/* `root` is canonical, and relative paths start there. `alias` is its other name, or NULL. */
void trail_follow(struct trail *trail, const char *root, const char *alias, const char *path);
void trail_free(struct trail *trail);
