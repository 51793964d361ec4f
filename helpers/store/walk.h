/*
 * A position in a real folder, and which of its paths are protected: those are neither stored nor
 * restored. A cell may be changing the folder, so walkers go by descriptors and follow no link.
 */
#pragma once

#include <fcntl.h>

#include "common/strlist.h"
#include "helpers/store/database.h"

/* With these an open neither leaves the folder nor waits. */
#define WALK_OPEN_FLAGS (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

struct workspace {
	const char *folder;
	struct strlist protected; /* absolute paths, which need not exist */
	bool protects_secrets;
};

enum protection {
	PROTECTION_NONE,
	PROTECTION_BELOW, /* a protected path leads through it */
	PROTECTION_WHOLE,
};

struct walk {
	struct database *db;
	const char *verb; /* for messages */
	int top;
	struct buf path; /* canonical; for comparing and for messages, never for opening */
	unsigned depth;
	struct strlist protected;
	bool protects_secrets;
};

/* Opens the folder as `top`. walk_end() is needed even after a failure. */
bool walk_begin(struct walk *walk, struct database *db, const struct workspace *workspace,
                const char *verb);
void walk_end(struct walk *walk);

void walk_enter(struct walk *walk, const char *name);
void walk_leave(struct walk *walk);
enum protection walk_protection(struct walk *walk);

/* The names in the open folder that the walk is at, sorted. */
bool walk_list(struct walk *walk, int folder, struct strlist *names);

/* Fails the database, with the path and errno. */
bool walk_fail(struct walk *walk);
