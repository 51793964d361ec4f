/* A home's audit files and their head, held under one lock. Failure is false, with `why`. */
#pragma once

#include "common/strlist.h"
#include "helpers/audit/head.h"

enum access {
	ACCESS_READ,   /* beside other readers */
	ACCESS_WRITE,  /* alone, but opening writes nothing */
	ACCESS_CREATE, /* alone, and the folder is made if need be */
};

struct folder {
	char *path, *head_path;
	int fd;              /* holds the lock; -1 if there is no folder */
	struct strlist days; /* the names of the files, oldest first */
	struct database db;
	struct mark head;
	bool has_head;
	bool is_full; /* the last failure was for want of room */
	struct buf *why;
};

/* Waits for the lock. Call folder_close() afterwards, even if it fails. */
bool folder_open(struct folder *folder, const char *home, enum access access, struct buf *why);
void folder_close(struct folder *folder);

/* Opens a regular file in it, or returns -1 with `why`. */
int folder_open_file(struct folder *folder, const char *name, int flags);

/* Explains errno for a file in it, or with "" for the folder. */
bool folder_fail(struct folder *folder, const char *name);

/* Fails if the disk was too full to open the head for writing. */
bool folder_is_writable(struct folder *folder);

/* These return when the change is on the disk. An addition gives where it starts. */
bool folder_add(struct folder *folder, const char *name, const struct buf *bytes, int64_t *offset);
bool folder_cut(struct folder *folder, const char *name, int64_t size);
bool folder_set_head(struct folder *folder, const struct mark *head);
