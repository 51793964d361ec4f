/* A home's audit files and their head, held under one lock. Failure is false, with `why`. */
#pragma once

#include "common/strlist.h"
#include "helpers/audit/head.h"

enum access {
	ACCESS_READ,   /* shared with other readers */
	ACCESS_WRITE,  /* exclusive; opening writes nothing */
	ACCESS_CREATE, /* exclusive; creates the folder if need be */
};

struct folder {
	char *path, *head_path;
	int fd;              /* holds the lock; -1 if there is no folder */
	struct strlist days; /* the names of the files, oldest first */
	struct database db;
	struct mark head;
	bool has_head;
	bool is_full; /* the last failure was a full disk */
	struct buf *why;
};

/* Waits for the lock. Call folder_close() afterwards, even if it fails. */
bool folder_open(struct folder *folder, const char *home, enum access access, struct buf *why);
void folder_close(struct folder *folder);

/* Opens a regular file in the folder, or returns -1 with `why`. */
int folder_open_file(struct folder *folder, const char *name, int flags);

/* Explains errno for a file in the folder, or with "" for the folder itself. */
bool folder_fail(struct folder *folder, const char *name);

/* Fails if the disk was too full to open the head for writing. */
bool folder_is_writable(struct folder *folder);

/* These return once the change is on disk. folder_add() sets *offset to where the bytes start. */
bool folder_add(struct folder *folder, const char *name, const struct buf *bytes, int64_t *offset);
bool folder_cut(struct folder *folder, const char *name, int64_t size);
bool folder_set_head(struct folder *folder, const struct mark *head);
