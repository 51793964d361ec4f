/*
 * All that is in a folder which is to be copied, with each folder before its contents. It is made
 * before anything is written, so that a copy into the folder itself comes to an end.
 */
#pragma once

#include "client/transfer/transfer.h"

#define MAX_LISTED 1000000

struct listed {
	char *path; /* relative to the top folder, which is "" */
	bool is_folder, is_executable;
};

struct listing {
	const char *source;  /* the top folder's name, for messages */
	const char *session; /* its path in the session */
	struct listed *items;
	size_t count;
};

/* Starts with the top folder. Both strings must last. */
void listing_init(struct listing *listing, const char *source, const char *session);
void listing_free(struct listing *listing);

/* What a folder's entry is found to be. `type` is as list_dir gives it. */
struct found {
	const char *name, *type;
	bool is_executable, has_bad_name;
};

/* Adds an entry of the item `folder`, or reports why it cannot be copied. No name is trusted. */
bool listing_add(struct listing *listing, struct transfer *transfer, size_t folder,
                 const struct found *found);

/* An item's path below `top`, which is for free(3). */
char *listing_join(const char *top, const char *path);

/* The name that a copy of `path` gets, for free(3). It is "" for ".", ".." and "/". */
char *listing_name_of(const char *path);
